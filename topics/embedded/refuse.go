package embedded

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// refuseHarmfulRequests makes kfake turn down what would destroy events, switch
// its cleaner back on, or write state that the start-up check does not restore.
func (e *engine) refuseHarmfulRequests() {
	refuse(e, func(req *kmsg.DeleteTopicsRequest) (kmsg.Response, error) {
		asked := slices.Clone(req.Topics)
		for _, name := range req.TopicNames {
			asked = append(asked, kmsg.DeleteTopicsRequestTopic{Topic: &name})
		}
		resp, harmful := req.ResponseKind().(*kmsg.DeleteTopicsResponse), false
		for _, t := range asked {
			known := e.byID[t.TopicID]
			harmful = harmful || known != nil && known.Name == e.cfg.Events || t.Topic != nil && *t.Topic == e.cfg.Events
			resp.Topics = append(resp.Topics, kmsg.DeleteTopicsResponseTopic{
				Topic: t.Topic, TopicID: t.TopicID, ErrorCode: kerr.TopicDeletionDisabled.Code,
				ErrorMessage: kmsg.StringPtr(e.cfg.Events + " is the ledger and cannot be deleted"),
			})
		}
		if !harmful {
			return nil, nil
		}
		return resp, nil
	})
	refuse(e, func(req *kmsg.DeleteRecordsRequest) (kmsg.Response, error) {
		resp := req.ResponseKind().(*kmsg.DeleteRecordsResponse)
		for _, t := range req.Topics {
			answer := kmsg.DeleteRecordsResponseTopic{Topic: t.Topic}
			for _, p := range t.Partitions {
				answer.Partitions = append(answer.Partitions, kmsg.DeleteRecordsResponseTopicPartition{
					Partition: p.Partition, LowWatermark: -1, ErrorCode: kerr.PolicyViolation.Code,
				})
			}
			resp.Topics = append(resp.Topics, answer)
		}
		return resp, nil
	})
	refuse(e, func(req *kmsg.InitProducerIDRequest) (kmsg.Response, error) {
		if req.TransactionalID == nil {
			return nil, nil
		}
		resp := req.ResponseKind().(*kmsg.InitProducerIDResponse)
		resp.ErrorCode = kerr.TransactionalIDAuthorizationFailed.Code
		return resp, nil
	})
	errBrokerSettings := errors.New("the embedded broker's settings cannot be changed")
	refuse(e, func(req *kmsg.AlterConfigsRequest) (kmsg.Response, error) {
		for _, r := range req.Resources {
			if r.ResourceType == kmsg.ConfigResourceTypeBroker {
				return nil, errBrokerSettings
			}
		}
		return nil, nil
	})
	refuse(e, func(req *kmsg.IncrementalAlterConfigsRequest) (kmsg.Response, error) {
		for _, r := range req.Resources {
			if r.ResourceType == kmsg.ConfigResourceTypeBroker {
				return nil, errBrokerSettings
			}
		}
		return nil, nil
	})
}

// refuse lets judge answer a kind of request in kfake's place. An error drops
// the connection; neither an answer nor an error lets the request through.
func refuse[R kmsg.Request](e *engine, judge func(R) (kmsg.Response, error)) {
	var kind R
	e.cluster.ControlKey(kind.Key(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		e.cluster.KeepControl()
		resp, err := judge(req.(R))
		return resp, err, resp != nil || err != nil
	})
}
