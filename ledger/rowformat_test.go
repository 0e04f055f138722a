package ledger

import (
	"encoding/base64"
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

// These are sampleRows as format 1 stores them. Every release must read them.
const (
	formatOneSubscription = "ASQQCgRwYWlkA3N1YgNVU0QCaW4EbGluawJwaQZjaGFyZ2UCY2gGcmVmdW5kAnJlBH8CZTE7oB8AAQIXAwrQDwD5kfQBAgICAZ8BAmUyc6QfBAIBAwECBZWx9AECBAOfAQJlM1OgHwYCARcHBQrQD/GR9AECBgWfAwJlNJOAAcA+CAIBKwkHBNgE7aPoAwIIBwIBAwPAivCaHw=="
	formatOneCharge       = "ASEBDwJwaQNzdWIGAgoFBnJlZnVuZANVU0QCcmUCY2gDc3ViAf8GAmU0k4ABwD4AAQErAgME2ATto+gDAggIBAIBBQA="
)

func TestFormatOneKeepsOpening(t *testing.T) {
	old := Memory{}
	for key, text := range map[string]string{"p/sub": formatOneSubscription, "p/ch": formatOneCharge} {
		old[key], _ = base64.StdEncoding.DecodeString(text)
	}
	now, _ := sampleRows(t)
	for _, id := range []string{"sub", "ch"} {
		if row := storedRow(t, old, id); len(row.Entries) == 0 || row.Digest() != storedRow(t, now, id).Digest() {
			t.Errorf("row %s reads differently", id)
		}
	}
	if total := Derive(storedRow(t, old, "sub")).Subscription.Totals["USD"]; total != (Total{Count: 1, Gross: 1000, Refunded: 300, Retained: 700}) {
		t.Errorf("its total is %+v", total)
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
		if m, err := new(Arena).DecodeMessage("p/sub", data); err == nil {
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
