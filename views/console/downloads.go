package console

import (
	"net/http"

	"github.com/gin-gonic/gin"
)

func (con *console) showDownloads(c *gin.Context) {
	con.render(c, http.StatusOK, "downloads", "Downloads", nil)
}
