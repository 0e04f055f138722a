package faults

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"pledger/testkit/sim"
)

// refusalLimit is the time within which pledger promises its 503.
const refusalLimit = 4 * time.Second

func (r *rig) wantRefusal(n *node, d sim.Delivery) {
	r.t.Helper()
	if status, took := r.post(n, d); status != http.StatusServiceUnavailable || took > refusalLimit {
		r.t.Fatalf("got %d after %s, want 503 within %s", status, took, refusalLimit)
	}
}

func TestFullDisk(t *testing.T) {
	disk := t.TempDir()
	if out, err := exec.Command("mount", "-t", "tmpfs", "-o", "size=128m", "tmpfs", disk).CombinedOutput(); err != nil {
		t.Skipf("cannot mount a small disk: %s", out)
	}
	t.Cleanup(func() { check(t, exec.Command("umount", disk).Run()) })
	r := newRig(t, nil, 60)
	pledger := r.node(allRoles)
	pledger.dataDir = filepath.Join(disk, "data")
	r.ingests = []*node{pledger.start()}

	// The disk fills to the last byte under traffic, so every store meets it in mid-write.
	ballast := filepath.Join(disk, "ballast")
	fill := func() {
		if os.WriteFile(ballast, make([]byte, 128<<20), 0o600) == nil {
			t.Fatal("the disk is not full")
		}
	}
	for range 2 {
		r.during(3, 2*time.Millisecond, func() {
			r.afterAcks(2 * burst)
			fill()
			for _, d := range r.all[:20] {
				r.wantRefusal(pledger, d)
			}
			time.Sleep(300 * time.Millisecond)
			check(t, os.Remove(ballast))
		})
		pledger.settle()
	}
	r.judge(pledger)
}

func TestSecondProcessAndDamagedLogAreRefused(t *testing.T) {
	r := newRig(t, nil, 10)
	pledger := r.serve(allRoles)
	second := r.node(allRoles, "KAFKA_ADDR="+freeAddr())
	second.dataDir = pledger.dataDir
	second.refuses("another pledger process")
	r.sendRest()
	pledger.settle()
	pledger.kill()

	segment := pledger.brokerDir("log", "partitions", r.names.Events+"-0", "0.dat")
	sound, err := os.ReadFile(segment)
	check(t, err)
	check(t, os.WriteFile(segment, sound[:len(sound)-1], 0o600))
	pledger.refuses("0.dat is corrupt or cut short")
	check(t, os.WriteFile(segment, sound, 0o600))

	// The message for a damaged changelog says to delete its folder.
	changelog := pledger.brokerDir("log", "partitions", r.names.Table+"-0")
	check(t, os.Truncate(filepath.Join(changelog, "0.dat"), 100))
	pledger.refuses("No event is lost")
	check(t, os.RemoveAll(changelog))
	r.judge(pledger.start())
}
