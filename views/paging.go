package views

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"
	"strconv"
	"strings"

	"github.com/gin-gonic/gin"

	"pledger/topics/table"
	"pledger/web"
)

// The sizes of a page.
const (
	DefaultLimit = 100
	MaxLimit     = 1000
)

// List is one page of a list. Next is nil on the last.
type List[T any] struct {
	Data []T     `json:"data"`
	Next *string `json:"next"`
}

// Paging is what a request asks of a list.
type Paging struct {
	Limit int
	// After is the position that the previous page gave to WriteList, or "".
	After string
}

// PagingParams describes the parameters that ReadPaging reads.
var PagingParams = []Param{
	{Name: "limit", Type: "integer", Description: fmt.Sprintf("Items on a page, from 1 to %d. The default is %d.", MaxLimit, DefaultLimit)},
	{Name: "cursor", Description: "The previous page's next."},
}

// ReadLimit reads the parameter limit. If it is bad, it answers 400 and returns false.
func ReadLimit(c *gin.Context) (int, bool) {
	text := strings.TrimSpace(c.Query("limit"))
	if text == "" {
		return DefaultLimit, true
	}
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 1 || limit > MaxLimit {
		web.Fail(c, http.StatusBadRequest, "bad_limit", fmt.Sprintf("limit must be a whole number from 1 to %d", MaxLimit))
		return 0, false
	}
	return limit, true
}

// ReadPaging reads limit and cursor. If one is bad, it answers 400 and returns false.
func ReadPaging(c *gin.Context) (Paging, bool) {
	limit, ok := ReadLimit(c)
	if !ok {
		return Paging{}, false
	}
	after, ok := ReadCursor(c)
	if !ok {
		web.Fail(c, http.StatusBadRequest, "bad_cursor", "cursor must be the value of next from an earlier page of this list")
		return Paging{}, false
	}
	return Paging{Limit: limit, After: after}, true
}

// ReadCursor returns the position in the parameter cursor, or "" if there is
// none, and whether the cursor is one of this list's.
func ReadCursor(c *gin.Context) (position string, ok bool) {
	cursor := strings.TrimSpace(c.Query("cursor"))
	data, err := base64.RawURLEncoding.DecodeString(cursor)
	position = string(data[min(len(data), crc32.Size):])
	return position, cursor == "" || err == nil && CursorFor(c, position) == cursor
}

// CursorFor ties a position to its list with a checksum, so that a cut-off or
// misplaced cursor is refused and cannot silently skip items.
func CursorFor(c *gin.Context, position string) string {
	sum := crc32.ChecksumIEEE([]byte(c.Request.URL.Path + "\x00" + position))
	return base64.RawURLEncoding.EncodeToString(append(binary.BigEndian.AppendUint32(nil, sum), position...))
}

// WriteList answers with a page. next is any text that says where the next page
// begins, and comes back as Paging.After; it is "" on the last page.
func WriteList[T any](c *gin.Context, data []T, next string) {
	list := List[T]{Data: data}
	if data == nil {
		list.Data = []T{}
	}
	if next != "" {
		cursor := CursorFor(c, next)
		list.Next = &cursor
	}
	c.JSON(http.StatusOK, list)
}

// Unavailable answers 503 for an error of the table or the broker.
func Unavailable(c *gin.Context, err error) {
	c.Header("Retry-After", "1")
	if errors.Is(err, table.ErrLoading) {
		web.Fail(c, http.StatusServiceUnavailable, "loading", "the view is still loading; try again shortly")
		return
	}
	web.Fail(c, http.StatusServiceUnavailable, "unavailable", err.Error())
}
