package provider_test

import (
	"fmt"
	"testing"

	"pledger/ledger"
	"pledger/provider"
	"pledger/provider/internal/ledgertest"
	"pledger/testkit/sim"
)

// overBodies runs work on the events of ordinary gifts, in turn.
func overBodies(b *testing.B, work func(subject, []byte) error) {
	for _, s := range subjects {
		b.Run(s.Name(), func(b *testing.B) {
			var bodies [][]byte
			size := 0
			for _, e := range s.world(sim.Config{Gifts: 10, Eventful: 1}).Events() {
				bodies, size = append(bodies, e.Body()), size+len(e.Body())
			}
			b.SetBytes(int64(size / len(bodies)))
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if err := work(s, bodies[i%len(bodies)]); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkIdentify(b *testing.B) {
	header := ledgertest.Header("evt_1")
	overBodies(b, func(s subject, body []byte) error {
		_, err := s.Identify(header, body)
		return err
	})
}

func BenchmarkRead(b *testing.B) {
	overBodies(b, func(s subject, body []byte) error {
		_, err := s.Read(provider.Event{Body: body})
		return err
	})
}

func BenchmarkDerive(b *testing.B) {
	for _, s := range subjects {
		for _, days := range []int{12, 120, 3650} {
			b.Run(fmt.Sprintf("%s/%d-cycles", s.Name(), days), func(b *testing.B) {
				row, _ := s.daily(b, sim.BasilShape, days)
				b.ReportAllocs()
				for b.Loop() {
					ledger.Derive(row)
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(row.Entries)), "ns/event")
			})
		}
	}
}

func BenchmarkDecodeAndDerive(b *testing.B) {
	for _, days := range []int{12, 120} {
		b.Run(fmt.Sprintf("%d-cycles", days), func(b *testing.B) {
			row, _ := subjects[0].daily(b, sim.BasilShape, days)
			data := row.Encode()
			var arena ledger.Arena
			b.ReportAllocs()
			for b.Loop() {
				arena.Reset()
				row, err := arena.DecodeRow(row.Key(), data)
				if err != nil || ledger.Derive(row) == nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(row.Entries)), "ns/event")
		})
	}
}
