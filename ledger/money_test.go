package ledger

import (
	"math"
	"testing"
)

func TestDecimals(t *testing.T) {
	for _, c := range []struct {
		text, currency string
		amount         int64
		written        string
	}{
		{"14.9", "USD", 1490, "14.90"}, {".5", "USD", 50, "0.50"}, {"-0.01", "USD", -1, "-0.01"}, {"0", "EUR", 0, "0.00"},
		{"500", "HUF", 50000, "500.00"}, {"500.00", "JPY", 500, "500"}, {"1.234", "KWD", 1234, "1.234"}, {"19.990000", "USD", 1999, "19.99"},
	} {
		if amount, ok := ParseDecimal(c.text, c.currency); !ok || amount != c.amount || Decimal(amount, c.currency) != c.written {
			t.Errorf("%s %s gives %d, %t, written %s", c.text, c.currency, amount, ok, Decimal(amount, c.currency))
		}
	}
	for _, text := range []string{"", ".", "-", "--1", "1.001", "1e3", "1,00", " 1", "1.2.3", "18446744073709551616", "100000000000.01"} {
		if amount, ok := ParseDecimal(text, "USD"); ok {
			t.Errorf("%q gives %d", text, amount)
		}
	}
}

func TestAnAmountThatOverflowsIsUnknown(t *testing.T) {
	if amount, known := (Terms{Priced: true, Price: MaxAmount, Quantity: math.MaxInt32}).Amount(); known {
		t.Errorf("got %d", amount)
	}
}
