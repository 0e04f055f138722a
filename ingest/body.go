package ingest

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"pledger/topics"
)

const (
	// smallBody holds nearly every real delivery. Those need no slot, so senders
	// who trickle large bodies cannot keep them out.
	smallBody = 16 << 10
	// largeSlots is how many larger bodies may be in memory at once.
	largeSlots = 64
	slotWait   = 400 * time.Millisecond
)

// bodies reads request bodies within a bound on memory.
type bodies struct {
	pool  *sync.Pool
	large chan struct{}
}

type body struct {
	data   []byte
	pooled *[smallBody]byte
	slot   bool
}

func newBodies() bodies {
	return bodies{&sync.Pool{New: func() any { return new([smallBody]byte) }}, make(chan struct{}, largeSlots)}
}

var tooLarge = &refusal{status: http.StatusRequestEntityTooLarge, code: "too_large", message: "the body is over 1 MiB"}

func (b bodies) read(request *http.Request) (body, *refusal) {
	if request.ContentLength > topics.MaxBodyBytes {
		// A sender that is cut off in the middle of its body never sees the answer.
		if request.ContentLength <= 16*topics.MaxBodyBytes && request.Header.Get("Expect") == "" {
			_, _ = io.Copy(io.Discard, request.Body)
		}
		return body{}, tooLarge
	}
	result := body{pooled: b.pool.Get().(*[smallBody]byte)}
	n, err := 0, error(nil)
	for n < smallBody && err == nil {
		var more int
		more, err = request.Body.Read(result.pooled[n:])
		n += more
	}
	if result.data = result.pooled[:n]; err == nil {
		select {
		case b.large <- struct{}{}:
			result.slot = true
		case <-time.After(slotWait):
			return result, overloaded
		}
		result.data, err = io.ReadAll(io.MultiReader(bytes.NewReader(result.data), io.LimitReader(request.Body, topics.MaxBodyBytes+1-smallBody)))
	}
	switch {
	case len(result.data) > topics.MaxBodyBytes:
		return result, tooLarge
	case err != nil && !errors.Is(err, io.EOF):
		return result, &refusal{status: http.StatusBadRequest, code: "incomplete_body", message: "the body did not arrive whole", cause: err}
	}
	return result, nil
}

func (b bodies) release(body *body) {
	if body.slot {
		<-b.large
	}
	if body.pooled != nil {
		b.pool.Put(body.pooled)
	}
}
