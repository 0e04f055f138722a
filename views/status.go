package views

import (
	"context"
	"net/http"
	"time"

	"github.com/gin-gonic/gin"
)

const settleWait = 2 * time.Second

// Status is the answer of /v1/status.
type Status struct {
	Settled bool `json:"settled"`
}

func (s *Service) getStatus(c *gin.Context) {
	ctx, cancel := context.WithTimeout(c.Request.Context(), settleWait)
	defer cancel()
	c.JSON(http.StatusOK, Status{Settled: s.table.Settle(ctx) == nil})
}
