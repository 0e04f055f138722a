package store

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Changes reach the disk by two ways, according to their size. They must stay
// in order whichever they take.
func TestTheStoreHoldsWhatAMapWould(t *testing.T) {
	dir, chance, want := t.TempDir()+"/store", rand.New(rand.NewPCG(1, 1)), map[string][]byte{}
	for round := range 8 {
		s, err := Open(dir, "1")
		if err != nil {
			t.Fatal(err)
		}
		if _, err := Open(dir, "1"); err == nil || !strings.Contains(err.Error(), "--data-dir") {
			t.Errorf("opening it twice: %v", err)
		}
		cursor := s.NewCursor()
		for range 3 {
			for range []int{5, 2000, 9000}[chance.IntN(3)] {
				key, value := fmt.Sprint("k", chance.IntN(5000)), bytes.Repeat([]byte{byte(chance.Uint32())}, chance.IntN(6000))
				if chance.IntN(5) == 0 {
					value = nil
				}
				if want[key] = value; s.Set(key, value) != nil {
					t.Fatal("a write failed")
				}
			}
			if err := s.flush(); err != nil {
				t.Fatal(err)
			}
			for key, value := range want {
				if got, err := cursor.Get(key); err != nil || !bytes.Equal(got, value) || (got == nil) != (value == nil) {
					t.Fatalf("round %d: by the cursor %s has %d bytes, want %d: %v", round, key, len(got), len(value), err)
				}
			}
		}
		check(t, cursor.Close())
		for key, value := range want {
			if got, err := s.Get(key); err != nil || !bytes.Equal(got, value) || (got == nil) != (value == nil) {
				t.Fatalf("round %d: %s has %d bytes, want %d: %v", round, key, len(got), len(value), err)
			}
		}
		if err := s.Close(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAStoreRecoversFromAFailedSave(t *testing.T) {
	s := openIn(t, t.TempDir())
	obstacle := filepath.Join(s.path, "incoming")
	check(t, os.MkdirAll(filepath.Join(obstacle, "full"), 0o700))
	check(t, s.Set("large", make([]byte, 2*ownFileBytes)))
	if s.flush() == nil {
		t.Fatal("the save did not fail")
	}
	check(t, os.RemoveAll(obstacle))
	_ = s.Set("small", []byte("x")) // it still reports the failure
	check(t, s.flush())
	if got := contents(t, s, ""); len(got) != 2 {
		t.Fatalf("it holds %d keys", len(got))
	}
}
