// Package mac checks HMAC-SHA256 signatures against the secrets of a rotation.
package mac

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"strings"
	"sync"
)

// Keys are the secrets that may have signed a message.
type Keys []*sync.Pool

// New ignores space around a secret, and drops empty ones: anyone can sign
// with those.
func New(secrets []string) (keys Keys) {
	for _, secret := range secrets {
		if key := []byte(strings.TrimSpace(secret)); len(key) > 0 {
			keys = append(keys, &sync.Pool{New: func() any { return hmac.New(sha256.New, key) }})
		}
	}
	return keys
}

// Signed reports whether any of the signatures, in hexadecimal, is that of
// the prefix and body under any key.
func (keys Keys) Signed(prefix string, body []byte, signatures ...string) bool {
	for _, pool := range keys {
		h := pool.Get().(hash.Hash)
		h.Reset()
		h.Write([]byte(prefix))
		h.Write(body)
		want := h.Sum(nil)
		pool.Put(h)
		for _, signature := range signatures {
			if got, err := hex.DecodeString(signature); err == nil && hmac.Equal(got, want) {
				return true
			}
		}
	}
	return false
}
