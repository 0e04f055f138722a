package embedded

import "github.com/twmb/franz-go/pkg/kmsg"

// sarama sends fetches, heartbeats and commits down one connection, so each
// commit would wait out an idle long poll. The methods here end such a poll as
// soon as a request queues behind it.

func (s *session) enqueue() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queued++
	if s.polling != nil {
		s.polling.Close()
	}
}

func (s *session) dequeue() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queued--
}

// startPoll lets enqueue interrupt req, or has it not wait at all if a request
// is queued already. A fetch within a fetch session cannot be sent twice.
func (s *session) startPoll(req *frame) {
	var fetch kmsg.FetchRequest
	if req.key() != kmsg.Fetch {
		return
	}
	body, err := req.decodeRequest(&fetch)
	if err != nil || fetch.SessionID != 0 || fetch.MaxWaitMillis <= 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.queued == 0 {
		s.polling = s.link
		return
	}
	fetch.MaxWaitMillis = 0
	req.setBody(body, &fetch)
}

// endPoll reports whether the poll was interrupted, which closed the link.
func (s *session) endPoll() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	interrupted := s.polling != nil && s.queued > 0
	s.polling = nil
	return interrupted
}
