package faults

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

func TestOneBrokerOfThreeKilled(t *testing.T) {
	k := startKafka(t, 3)
	r := newRig(t, k.addresses("PLAINTEXT"), 150)
	pledger := r.serve(allRoles)
	admin := r.admin()
	inSync := func() bool {
		details, err := admin.ListTopics(t.Context(), r.names.Events, r.names.Table, r.names.Loop, r.names.Subscriptions, r.names.Contributions)
		all := err == nil && details.Error() == nil
		details.EachPartition(func(p kadm.PartitionDetail) { all = all && len(p.ISR) == 3 })
		return all
	}
	// Each broker takes its turn, so the group's coordinator and the controller die too.
	for _, broker := range []string{"1", "2", "3"} {
		eventually(t, "three replicas are in sync", 200*time.Millisecond, inSync)
		r.during(4, 50*time.Millisecond, func() {
			r.afterAcks(4 * burst)
			k.do("kill-broker", broker)
			r.afterAcks(4 * burst)
		})
		if broker != "3" {
			pledger.settle()
			k.do("start-broker", broker)
		}
	}
	r.judge(pledger)
}
