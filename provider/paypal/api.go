package paypal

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
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"pledger/provider"
)

// The origins of PayPal's API.
const (
	LiveAPIURL    = "https://api-m.paypal.com"
	SandboxAPIURL = "https://api-m.sandbox.paypal.com"
)

const day = 24 * time.Hour

// API implements provider.API.
type API struct {
	Reader
	*provider.Client
	basic string

	mu      sync.Mutex
	token   string
	expires time.Time
}

// NewAPI returns a client for a REST app's credentials. Without a URL it uses
// PayPal's own for the mode.
func NewAPI(config provider.APIConfig, clientID, secret string) *API {
	if config.URL == "" {
		if config.URL = LiveAPIURL; !config.Live {
			config.URL = SandboxAPIURL
		}
	}
	return &API{Client: provider.NewClient(config), basic: "Basic " + base64.StdEncoding.EncodeToString([]byte(clientID+":"+secret))}
}

// Rest implements provider.API.
func (*API) Rest(int, int) time.Duration { return 7 * day }

// checkOrigin refuses PayPal's own API of the other mode. Credentials work in
// one mode only, so the origin tells theirs.
func checkOrigin(text string, wantLive bool) error {
	origin, err := url.Parse(strings.ToLower(text))
	if err != nil || !strings.HasSuffix(origin.Hostname(), ".paypal.com") {
		return err
	}
	if live := !strings.HasSuffix(origin.Hostname(), ".sandbox.paypal.com"); live != wantLive {
		return provider.WrongMode(Name, live)
	}
	return nil
}

// bearer returns an access token that has not expired and is not the stale one.
func (a *API) bearer(ctx context.Context, stale string) (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.token != stale && time.Now().Before(a.expires) {
		return a.token, nil
	}
	sent := time.Now()
	reply, err := a.Do(ctx, provider.Request{
		Path: "/v1/oauth2/token", Form: url.Values{"grant_type": {"client_credentials"}}, Header: http.Header{"Authorization": {a.basic}},
	})
	if provider.HasStatus(err, http.StatusBadRequest, http.StatusUnauthorized) || provider.Lacking(err) {
		// Not wrapped: its status says nothing of the object that was wanted.
		return "", fmt.Errorf("%w: %s", provider.ErrRefused, err.Error())
	}
	if err != nil {
		return "", err
	}
	token := reply.Get("access_token").Str
	if token == "" {
		return "", reply.Malformed("it has no access_token")
	}
	life := cmp.Or(time.Duration(reply.Get("expires_in").Int())*time.Second, time.Hour)
	a.token, a.expires = token, sent.Add(life-min(life/10, time.Minute))
	return token, nil
}

// get gets a new token when PayPal refuses the last, which it may do early.
func (a *API) get(ctx context.Context, path string, query url.Values) (reply provider.Reply, err error) {
	var token string
	for range 3 { // another request may use up a short-lived token's time
		if token, err = a.bearer(ctx, token); err != nil {
			return reply, err
		}
		reply, err = a.Do(ctx, provider.Request{Path: path, Query: query, Header: http.Header{"Authorization": {"Bearer " + token}}})
		if !provider.HasStatus(err, http.StatusUnauthorized) {
			break
		}
	}
	return reply, err
}

// one reads an object by its ID, which it has in a field.
func (a *API) one(ctx context.Context, collection, field, id string, query url.Values) (provider.Reply, error) {
	reply, err := a.get(ctx, provider.PathTo(collection, id), query)
	switch {
	case provider.HasStatus(err, http.StatusNotFound), names(err, "INVALID_RESOURCE_ID"):
		return reply, provider.ErrNotFound
	case err != nil:
		return reply, err
	}
	return reply, reply.Is(field, id)
}

// names reports whether PayPal gave an error, or its first detail, a name.
func names(err error, name string) bool {
	e, ok := errors.AsType[*provider.StatusError](err)
	return ok && (e.Body.Get("name").Str == name || e.Body.Get("details.0.issue").Str == name)
}

// items is Reply.Items for PayPal, which leaves an empty array out.
func items(reply provider.Reply, array, id string) ([]gjson.Result, error) {
	if reply.Get(array).Type != gjson.Null {
		return reply.Items(array, id)
	}
	fields := reply.Map()
	listLike := slices.ContainsFunc([]string{array, "links", "count", "total_items", "total_pages"}, func(name string) bool { return fields[name].Exists() })
	if len(fields) > 0 && (!listLike || fields["error"].Exists() || fields["name"].Exists() || fields["total_items"].Int() > 0 && fields["page"].Int() <= 1) {
		return nil, reply.Malformed("it has no array " + array)
	}
	return nil, nil
}

// list is one of PayPal's paged lists.
type list struct {
	path, array, id string
	query           url.Values
	// numbered is the size of a full page, if the pages go by number.
	numbered int
}

// pages hands each page of a list to see. Of a link to the next page it takes
// only the query, so the token never goes to an address that a reply names.
func (a *API) pages(ctx context.Context, l list, see func(reply provider.Reply, items []gjson.Result) error) error {
	shown := map[string]bool{}
	for query := l.query; ; {
		reply, err := a.get(ctx, l.path, query)
		if err != nil {
			return err
		}
		page, err := items(reply, l.array, l.id)
		if err != nil {
			return err
		}
		next, _ := url.Parse(reply.Get(`links.#(rel=="next").href`).Str)
		linked := next != nil && next.RawQuery != ""
		number, _ := strconv.Atoi(query.Get("page"))
		total := reply.Get("total_pages")
		promised := linked || l.numbered > 0 && int64(number) < total.Int()
		if len(page) == 0 && !linked {
			return nil
		}

		// A list that ignores its paging would never end.
		mark := strings.Clone(reply.Get(l.array + ".#." + l.id).Raw)
		if len(page) == 0 {
			mark = next.RawQuery
		}
		if shown[mark] {
			if promised && len(page) > 0 {
				return reply.Malformed("it repeats a page")
			}
			return nil
		}
		shown[mark] = true
		if err := see(reply, page); err != nil {
			return err
		}
		switch {
		case l.numbered > 0 && len(page) > 0 && (promised || !total.Exists() && len(page) >= l.numbered):
			query.Set("page", strconv.Itoa(number+1))
		case l.numbered == 0 && linked:
			query = next.Query()
		default:
			return nil
		}
	}
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// timeOf reads one of PayPal's times, or returns zero.
func timeOf(field gjson.Result) time.Time {
	t, _ := time.Parse(time.RFC3339, field.Str)
	return t
}
