package ledger

import (
	"errors"
	"testing"
)

func sampleRows(t testing.TB) (Memory, []Message) {
	var messages []Message
	fold := &Fold{Rows: Memory{}, Sealed: func(_ *Row, out Output) { messages = append(messages, out.Messages...) }}
	foldAll(t, fold, 1, file("sub", "e1", 1, paidBill("sub", "in")), file("in", "e2", 2, billPaidBy("in", "pi")),
		file("pi", "e3", 3, chargeOf("pi", "ch")), file("ch", "e4", 4, refundOf("ch", "re")), file("ch", "e4", 5, refundOf("ch", "re")))
	return fold.Rows.(Memory), messages
}

func TestACutOffOrNewerRowIsNeverMistakenForAWholeOne(t *testing.T) {
	rows, _ := sampleRows(t)
	for key, data := range rows {
		for n := range data {
			if _, err := DecodeRow(key, data[:n]); !errors.Is(err, ErrDamaged) {
				t.Fatalf("%s, cut to %d of %d bytes: %v", key, n, len(data), err)
			}
		}
		if _, err := DecodeRow(key, append([]byte{format + 1}, data[1:]...)); !errors.Is(err, ErrNewerFormat) {
			t.Fatalf("%s in a newer format: %v", key, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	rows, messages := sampleRows(f)
	for _, data := range rows {
		f.Add(data)
	}
	for _, m := range messages {
		f.Add(m.Encode())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, err := DecodeMessage("p/sub", data); err == nil {
			row := storedRow(t, rows, "sub")
			row.Handle(m, Position{Next: 1 << 40})
			row.Seal(Derive)
		}
		row, err := DecodeRow("p/sub", data)
		if err != nil {
			return
		}
		if again, err := DecodeRow("p/sub", row.Encode()); err != nil || again.Digest() != row.Digest() {
			t.Fatalf("it changed on its way through the table: %v", err)
		}
	})
}
