package embedded

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
)

// A topic is an entry of kfake's topics.json, with its open partitions.
type topic struct {
	Name       string            `json:"name"`
	ID         []byte            `json:"id"`
	Partitions int               `json:"partitions"`
	Replicas   int               `json:"replicas"`
	Configs    map[string]string `json:"configs,omitempty"`

	partitions []*partition
}

type catalog struct {
	Version int      `json:"version"`
	Topics  []*topic `json:"topics"`
}

func partitionName(topic string, n int) string { return fmt.Sprintf("%s-%d", url.PathEscape(topic), n) }

func readCatalog(dir string) (catalog, error) {
	c := catalog{Version: kfakeVersion}
	data, err := os.ReadFile(topicsPath(dir))
	if errors.Is(err, os.ErrNotExist) {
		return c, nil
	} else if err != nil {
		return c, err
	}
	err = json.Unmarshal(data, &c)
	for _, t := range c.Topics {
		if t == nil || len(t.ID) != 16 {
			err = errors.New("a topic has no ID")
		}
	}
	if err != nil {
		return c, fmt.Errorf("%s is damaged (%w). %s", topicsPath(dir), err, restoreAdvice)
	}
	if c.Version != kfakeVersion {
		return c, fmt.Errorf("%s has format %d, and this pledger reads format %d: use the release that wrote it", topicsPath(dir), c.Version, kfakeVersion)
	}
	return c, nil
}

// partition finds one by its topic's name or, in newer requests, ID.
func (e *engine) partition(name string, id [16]byte, n int32) *partition {
	t := e.byName[name]
	if name == "" {
		t = e.byID[id]
	}
	if t == nil || n < 0 || int(n) >= len(t.partitions) {
		return nil
	}
	return t.partitions[n]
}

// refreshTopics makes a change to kfake's topics durable, and follows it.
func (e *engine) refreshTopics() error {
	if err := syncPaths(partitionsDir(e.cfg.Dir), logDir(e.cfg.Dir)); err != nil {
		return err
	}
	c, err := readCatalog(e.cfg.Dir)
	if err != nil {
		return err
	}
	return e.openTopics(c, nil)
}

// openTopics opens the partitions that are new in c and closes those that are gone.
func (e *engine) openTopics(c catalog, checked checkedSegments) error {
	gone := e.byID
	e.byName, e.byID = map[string]*topic{}, map[[16]byte]*topic{}
	for _, t := range c.Topics {
		id := [16]byte(t.ID)
		if known := gone[id]; known != nil {
			known.Partitions, known.Configs = t.Partitions, t.Configs
			t = known
			delete(gone, id)
		}
		e.byName[t.Name], e.byID[id] = t, t
	}
	for _, t := range gone {
		for _, p := range t.partitions {
			if err := errors.Join(p.close(), os.RemoveAll(filepath.Join(marksDir(e.cfg.Dir), p.name))); err != nil {
				return err
			}
		}
	}
	for _, t := range e.byName {
		for n := len(t.partitions); n < t.Partitions; n++ {
			p, err := e.openPartition(t, n, checked)
			if err != nil {
				return err
			}
			t.partitions = append(t.partitions, p)
		}
	}
	return syncPaths(marksDir(e.cfg.Dir))
}
