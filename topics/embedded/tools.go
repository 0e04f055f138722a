package embedded

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// This file mends the two answers of kfake that Kafka's own tools trip over.

// describePartitions turns two null lists in kfake's answer into empty ones.
// kafka-consumer-groups crashes on the nulls when it resets offsets.
func (s *session) describePartitions(req *frame) (*frame, error) {
	answer, err := s.exchange(req)
	if err != nil {
		return nil, err
	}
	resp := kmsg.DescribeTopicPartitionsResponse{Version: req.version()}
	if err := resp.ReadFrom(answer.bytes[responseBody(&resp):]); err != nil {
		return nil, err
	}
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			t.Partitions[i].EligibleLeaderReplicas, t.Partitions[i].LastKnownELR = []int32{}, []int32{}
		}
	}
	return req.answer(&resp), nil
}

// listGroups lowers the types asked for. kafka-consumer-groups asks for
// "Classic", and kfake matches only "classic".
func (s *session) listGroups(req *frame) (*frame, error) {
	var list kmsg.ListGroupsRequest
	body, err := req.decodeRequest(&list)
	if err != nil {
		return nil, err
	}
	for i, kind := range list.TypesFilter {
		list.TypesFilter[i] = strings.ToLower(kind)
	}
	req.setBody(body, &list)
	return s.exchange(req)
}
