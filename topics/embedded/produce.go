package embedded

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// maxReserve is the most free space that writes to the events topic leave alone.
const maxReserve = 64 << 20

// produce passes a write to kfake and answers once it is on disk.
func (s *session) produce(f *frame) (*frame, error) {
	e := s.engine
	var req kmsg.ProduceRequest
	body, err := f.decodeRequest(&req)
	if err != nil {
		return nil, err
	}
	silent := req.Acks == 0
	if silent { // without kfake's answer there is no knowing when to sync
		req.Acks = 1
		f.setBody(body, &req)
	}

	batches, toEvents := map[*partition][]byte{}, false
	for _, t := range req.Topics {
		for _, rp := range t.Partitions {
			if p := e.partition(t.Topic, t.TopicID, rp.Partition); p != nil {
				if _, twice := batches[p]; twice || !storable(rp.Records) {
					return nil, errBadFrame
				}
				batches[p] = rp.Records
				toEvents = toEvents || p.topic.Name == e.cfg.Events
			}
		}
	}
	var resp *frame
	if e.hasRoom(int64(len(f.bytes)), toEvents) {
		resp, err = s.write(f, &req, batches)
	} else {
		e.warn("the disk is full, so writes are refused; they resume once there is room", "folder", e.cfg.Dir)
		resp = f.answer(diskFull(&req))
	}
	if silent {
		return nil, err
	}
	return resp, err
}

// storable turns down batches that kfake would accept and the next start would
// not: empty ones, and those whose times it changes without a new checksum.
func storable(batch []byte) bool {
	return len(batch) >= batchHeader && batchSpan(batch) > 0 && batch[flagsAt]&(appendTimeBit|transactionalBit) == 0
}

func (s *session) write(f *frame, req *kmsg.ProduceRequest, batches map[*partition][]byte) (*frame, error) {
	e := s.engine
	for _, p := range slices.SortedFunc(maps.Keys(batches), func(a, b *partition) int { return cmp.Compare(a.name, b.name) }) {
		p.writing.Lock()
		defer p.writing.Unlock()
	}
	if err := e.failure(); err != nil {
		return nil, err // the write before this one failed, and will be cut off
	}
	defer e.writes.begin()()

	answer, err := s.exchange(f)
	if err != nil {
		return nil, err // kfake hangs up only on a request that it has not applied
	}
	resp := req.ResponseKind().(*kmsg.ProduceResponse)
	if err := resp.ReadFrom(answer.bytes[responseBody(resp):]); err != nil {
		e.fail(err)
		return nil, err
	}
	var syncs errgroup.Group
	for _, t := range resp.Topics {
		for _, rp := range t.Partitions {
			p := e.partition(t.Topic, t.TopicID, rp.Partition)
			switch {
			case p == nil:
			case rp.ErrorCode == 0:
				syncs.Go(func() error { return p.commit(rp.BaseOffset, batches[p], e.cfg.syncFile) })
			case rp.ErrorCode == kerr.UnknownServerError.Code:
				syncs.Go(func() error { return p.checkAfterFailedWrite(batches[p], e.cfg.segmentBytes) })
			}
		}
	}
	if err := syncs.Wait(); err != nil {
		e.fail(err)
		return nil, err
	}
	return answer, nil
}

// hasRoom keeps some of the disk free. New events stop first, so that those
// already accepted can still be processed and their offsets saved.
func (e *engine) hasRoom(size int64, toEvents bool) bool {
	free, total, err := diskSpace(e.cfg.Dir)
	if err != nil || total == 0 {
		return true // the write itself will tell
	}
	reserve := min(maxReserve, total/16)
	if !toEvents {
		reserve /= 8
	}
	return free >= size+reserve
}

func diskSpace(dir string) (free, total int64, err error) {
	var fs unix.Statfs_t
	if err := unix.Statfs(dir, &fs); err != nil {
		return 0, 0, err
	}
	block := uint64(fs.Bsize)
	return int64(fs.Bavail * block), int64(fs.Blocks * block), nil
}

// diskFull is what kfake answers when a write fails. Clients do not retry it,
// so a webhook gets its refusal at once.
func diskFull(req *kmsg.ProduceRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.ProduceResponse)
	for _, t := range req.Topics {
		answer := kmsg.ProduceResponseTopic{Topic: t.Topic, TopicID: t.TopicID}
		for _, p := range t.Partitions {
			refusal := kmsg.NewProduceResponseTopicPartition()
			refusal.Partition, refusal.ErrorCode = p.Partition, kerr.UnknownServerError.Code
			refusal.ErrorMessage = kmsg.StringPtr("the disk is full")
			answer.Partitions = append(answer.Partitions, refusal)
		}
		resp.Topics = append(resp.Topics, answer)
	}
	return resp
}

// waitForDisk returns once all that kfake has shown so far is synced.
func (e *engine) waitForDisk() error {
	for _, done := range e.writes.now() {
		<-done
	}
	if err := e.failure(); err != nil {
		return errors.Join(errors.New("the log is being reopened"), err)
	}
	return nil
}

// pendingWrites are those that kfake may hold and that are not synced yet.
type pendingWrites struct {
	mu   sync.Mutex
	done []chan struct{}
}

func (w *pendingWrites) begin() (end func()) {
	done := make(chan struct{})
	w.mu.Lock()
	defer w.mu.Unlock()
	w.done = append(w.done, done)
	return func() {
		close(done)
		w.mu.Lock()
		defer w.mu.Unlock()
		w.done = slices.DeleteFunc(w.done, func(c chan struct{}) bool { return c == done })
	}
}

func (w *pendingWrites) now() []chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.done)
}
