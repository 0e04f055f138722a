// Command crm is the smallest useful consumer of pledger. It keeps a copy of
// every document from /v1/changes, and acts once on each notice.
//
//	PLEDGER_NOTIFY_SECRET=whsec_… go run ./examples/crm
//
// It imports nothing of pledger, so it can be copied out. Its state is in
// memory: a real CRM saves the cursor in the transaction that saves the
// documents, and a notice's ID in the one that acts on it.
package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"sync"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// mirror is a copy of pledger's documents, by type, provider and ID.
type mirror struct {
	url, token string
	cursor     string
	documents  map[string]json.RawMessage
}

// sync applies changes until there are no more.
func (m *mirror) sync() error {
	for {
		if more, err := m.applyPage(); err != nil || !more {
			return err
		}
	}
}

func (m *mirror) applyPage() (more bool, err error) {
	request, err := http.NewRequest(http.MethodGet, m.url+"/v1/changes?limit=1000&cursor="+m.cursor, nil)
	if err != nil {
		return false, err
	}
	if m.token != "" {
		request.Header.Set("Authorization", "Bearer "+m.token)
	}
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusGone { // another ledger, or rebuilt topics: copy everything again
		m.cursor = ""
		clear(m.documents)
		return true, nil
	}
	if response.StatusCode != http.StatusOK {
		return false, fmt.Errorf("pledger answered %s", response.Status)
	}
	var page struct {
		Data []struct {
			Type, Provider, ID string
			Deleted            bool
			Document           json.RawMessage
		}
		Next string
		More bool
	}
	if err := json.NewDecoder(response.Body).Decode(&page); err != nil {
		return false, err
	}
	for _, change := range page.Data {
		if key := change.Type + "/" + change.Provider + "/" + change.ID; change.Deleted {
			delete(m.documents, key)
		} else if !newer(m.documents[key], change.Document) {
			m.documents[key] = change.Document
		}
	}
	m.cursor = page.Next
	return page.More, nil
}

// newer reports whether the document held has a higher (derivation, version).
func newer(held, arrived json.RawMessage) bool {
	var a, b struct{ Derivation, Version int }
	return json.Unmarshal(held, &a) == nil && json.Unmarshal(arrived, &b) == nil &&
		cmp.Or(a.Derivation-b.Derivation, a.Version-b.Version) > 0
}

// notices returns the handler for --notify-url. It writes each action to out.
func notices(verifier *webhooks.Webhook, out io.Writer) http.HandlerFunc {
	var mu sync.Mutex
	done := map[string]bool{}
	return func(w http.ResponseWriter, r *http.Request) {
		var notice struct {
			ID, Type     string
			Subscription struct{ ID string }
		}
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 16<<20))
		if err != nil || verifier.Verify(body, r.Header) != nil || json.Unmarshal(body, &notice) != nil {
			http.Error(w, "this is no signed notice", http.StatusUnauthorized)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		if !done[notice.ID] { // a repeat gets 200 too, or it would come again
			fmt.Fprintln(out, notice.Type, notice.Subscription.ID)
			done[notice.ID] = true
		}
	}
}

func main() {
	verifier, err := webhooks.NewWebhook(os.Getenv("PLEDGER_NOTIFY_SECRET"))
	if err != nil {
		log.Fatalf("set PLEDGER_NOTIFY_SECRET to the service's: %v", err)
	}
	server := &http.Server{Addr: "127.0.0.1:8090", Handler: notices(verifier, os.Stdout), ReadTimeout: time.Minute}
	go func() { log.Fatal(server.ListenAndServe()) }()

	m := mirror{
		url: cmp.Or(os.Getenv("PLEDGER_URL"), "http://127.0.0.1:8081"), token: os.Getenv("PLEDGER_READ_TOKEN"),
		documents: map[string]json.RawMessage{},
	}
	for ; ; time.Sleep(time.Second) {
		before := m.cursor
		if err := m.sync(); err != nil {
			log.Print(err)
		} else if m.cursor != before {
			log.Printf("holding %d documents", len(m.documents))
		}
	}
}
