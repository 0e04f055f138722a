package store

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"
)

func openIn(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := Open(filepath.Join(dir, "store"), "1")
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contents(t *testing.T, s *Store, prefix string) map[string]string {
	t.Helper()
	found := map[string]string{}
	check(t, s.Range(prefix, After(prefix), func(key string, value []byte) bool {
		found[key] = string(value)
		return true
	}))
	return found
}

func TestStoreBehavesAsAMap(t *testing.T) {
	dir, random, model := t.TempDir(), rand.New(rand.NewPCG(1, 2)), map[string]string{}
	s := openIn(t, dir)
	for step := range 3000 {
		key := fmt.Sprint(random.IntN(60))
		switch n := random.IntN(1000); {
		case n < 500:
			model[key] = fmt.Sprint(step)[:random.IntN(2)] // an empty value is no deletion
			check(t, s.Set(key, []byte(model[key])))
		case n < 700:
			delete(model, key)
			check(t, s.Set(key, nil))
		case n < 950:
			value, err := s.Get(key)
			check(t, err)
			if want, exists := model[key]; string(value) != want || exists != (value != nil) {
				t.Fatalf("step %d: %s is %#v, want %q", step, key, value, want)
			}
		case n < 994:
			if got := contents(t, s, ""); !maps.Equal(got, model) {
				t.Fatalf("step %d: got %v, want %v", step, got, model)
			}
		case n < 997:
			clear(model)
			check(t, s.Clear())
		default:
			check(t, s.Close())
			s = openIn(t, dir)
		}
	}
}

func TestARangeOfDeletedKeysIsSwept(t *testing.T) {
	s := openIn(t, t.TempDir())
	for _, value := range [][]byte{{1}, nil} {
		for i := range 2 * sweepSteps {
			check(t, s.Set(fmt.Sprint("list/", i), value))
		}
		check(t, s.flush())
	}
	contents(t, s, "list/")
	s.ranges.Wait()
	if s.swept.Swap(0) == 0 {
		t.Fatal("the first walk started no sweep")
	}
	// Pebble may first move the file, and drop its deleted keys a moment later.
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		found := contents(t, s, "list/")
		if s.ranges.Wait(); len(found) == 0 && s.swept.Swap(0) == 0 {
			break
		} else if time.Now().After(deadline) {
			t.Fatalf("a later walk found %d keys, or met the deleted ones again", len(found))
		}
	}
}
