package razorpay

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"pledger/provider"
)

const (
	// APIURL is the origin of Razorpay's API, in both modes.
	APIURL = "https://api.razorpay.com"

	pageSize = 100
	// defaultSize is the page of a list that ignores count.
	defaultSize = 10
	// fewCalls is a full pass so cheap that every run makes one.
	fewCalls = 15
)

// API implements provider.API.
type API struct {
	Reader
	*provider.Client
	keyID  string
	header http.Header
}

// NewAPI returns a client for an API key.
func NewAPI(config provider.APIConfig, keyID, secret string) *API {
	config.URL = cmp.Or(config.URL, APIURL)
	basic := "Basic " + base64.StdEncoding.EncodeToString([]byte(keyID+":"+secret))
	return &API{Client: provider.NewClient(config), keyID: keyID, header: http.Header{"Authorization": {basic}}}
}

// Rest implements provider.API.
func (*API) Rest(calls, _ int) time.Duration {
	if calls <= fewCalls {
		return 0
	}
	return 7 * 24 * time.Hour
}

// checkKey refuses a key whose prefix names the other mode.
func (a *API) checkKey() error {
	if a.Live() && strings.HasPrefix(a.keyID, "rzp_test_") || !a.Live() && strings.HasPrefix(a.keyID, "rzp_live_") {
		return provider.WrongMode(Name, !a.Live())
	}
	return nil
}

func (a *API) get(ctx context.Context, path string, query url.Values) (provider.Reply, error) {
	reply, err := a.Do(ctx, provider.Request{Path: path, Query: query, Header: a.header})
	if says(err, "api key", "api secret", "authentication failed") {
		err = fmt.Errorf("%w: %w", provider.ErrRefused, err)
	}
	return reply, err
}

// says reports whether an error is a 400 whose description has one of the
// phrases. Razorpay has one status and one code for most causes.
func says(err error, phrases ...string) bool {
	e, ok := errors.AsType[*provider.StatusError](err)
	return ok && e.Status == http.StatusBadRequest && slices.ContainsFunc(phrases, func(phrase string) bool {
		return strings.Contains(strings.ToLower(e.Body.Get("error.description").Str), phrase)
	})
}

// one reads an object by its ID.
func (a *API) one(ctx context.Context, entity, id string) (provider.Reply, error) {
	reply, err := a.get(ctx, provider.PathTo("/v1/"+entity+"s", id), nil)
	if provider.HasStatus(err, http.StatusNotFound) || says(err, "not exist", "not a valid id", "not be found", "not found") && !says(err, "url") {
		return reply, provider.ErrNotFound
	}
	if err != nil {
		return reply, err
	}
	return reply, reply.Is("id", id)
}

// page is some objects of a list.
type page struct {
	items []gjson.Result
	asked time.Time
}

// errUnpaged says that a list gave the same full page twice.
var errUnpaged = errors.New("Razorpay gives only its first page") //nolint:staticcheck // a name

// list hands each page of an entity's list to see. Paging is not documented for
// every list, so a short page is the last only if count is known to be obeyed.
func (a *API) list(ctx context.Context, entity string, query url.Values, skip int, see func(page) error) error {
	query.Set("count", strconv.Itoa(pageSize))
	var previous string
	for {
		query.Set("skip", strconv.Itoa(skip))
		reply, err := a.get(ctx, "/v1/"+entity+"s", query)
		if err != nil {
			return err
		}
		items, err := reply.Items("items", "id")
		if err != nil || len(items) == 0 {
			return err
		}
		ids := reply.Get("items.#.id").Raw
		if ids == previous {
			if len(items) > pageSize { // it ignores count too, and gave everything
				return nil
			}
			return errUnpaged
		}
		previous, skip = ids, skip+len(items)
		if err := see(page{items, reply.Asked}); err != nil || len(items) < pageSize && len(items) != defaultSize {
			return err
		}
	}
}
