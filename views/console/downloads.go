package console

import (
	"net/http"
	"slices"

	"github.com/gin-gonic/gin"

	"pledger/views/export"
)

func (con *console) showDownloads(c *gin.Context) {
	con.render(c, http.StatusOK, "downloads", "Downloads", nil)
}

// download hands over to the API's export, once it is sure that the form's
// mistakes will not be answered in JSON.
func (con *console) download(c *gin.Context) {
	kind := c.Param("kind")
	if !slices.Contains(export.Kinds, kind) {
		con.notFound(c)
		return
	}
	if err := export.Check(c, kind); err != nil {
		con.say(c, http.StatusBadRequest, message{
			Title: "That download cannot be made", Text: "Check the form’s field " + err.Error() + ".", Next: link{Text: "Back to the downloads", URL: "/downloads"},
		})
		return
	}
	c.Redirect(http.StatusSeeOther, "/v1/export/"+kind+"?"+c.Request.URL.Query().Encode())
}
