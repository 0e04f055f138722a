package main

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

func sendNumbers(t *testing.T, n int, handler http.HandlerFunc) (answers, error) {
	server := httptest.NewServer(handler)
	defer server.Close()
	var requests [][]byte
	for i := range n {
		requests = append(requests, prepare("/webhooks/stripe", http.Header{"Signature": {strconv.Itoa(i)}}, []byte(strconv.Itoa(i))))
	}
	return send(t.Context(), server.Listener.Addr().String(), 8, requests, func(int, time.Time) {})
}

func TestEveryDeliveryIsRetriedUntilAcceptedOnce(t *testing.T) {
	var mu sync.Mutex
	attempts := map[string]int{}
	got, err := sendNumbers(t, 100, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		attempts[string(body)]++
		switch {
		case r.Header.Get("Signature") != string(body):
			w.WriteHeader(http.StatusUnauthorized)
		case strings.HasSuffix(string(body), "7") && attempts[string(body)] == 1:
			w.Header().Set("Connection", "close")
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = io.WriteString(w, "{}")
	})
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]int{}
	for i := range 100 {
		want[strconv.Itoa(i)] = 1
		if i%10 == 7 {
			want[strconv.Itoa(i)] = 2
		}
	}
	if !maps.Equal(attempts, want) || got.refusals != 10 {
		t.Errorf("%d refusals, attempts %v", got.refusals, attempts)
	}
	if got.accepted[7] < retryPause {
		t.Errorf("a retried delivery took %v, which leaves out its retry", got.accepted[7])
	}
}

func TestARejectedDeliveryFailsTheRun(t *testing.T) {
	_, err := sendNumbers(t, 20, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Signature") == "13" {
			http.Error(w, "too old", http.StatusUnauthorized)
		}
	})
	if err == nil || !strings.Contains(err.Error(), "401 too old") {
		t.Errorf("got %v", err)
	}
}
