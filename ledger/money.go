package ledger

import (
	"math"
	"strconv"
	"strings"
)

// MaxAmount bounds every amount that an event may state. It is far above any
// real payment, and a full row of such amounts still sums within an int64.
const MaxAmount = 10_000_000_000_000

// Exponent returns the number of decimals that ISO 4217 gives a currency.
func Exponent(currency string) int {
	switch currency {
	case "BIF", "CLP", "DJF", "GNF", "ISK", "JPY", "KMF", "KRW", "PYG", "RWF", "UGX", "UYI", "VND", "VUV", "XAF", "XOF", "XPF":
		return 0
	case "BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND":
		return 3
	case "CLF", "UYW":
		return 4
	}
	return 2
}

// ParseDecimal converts a decimal in major units, such as "14.9" or "-.5", to
// minor units. It fails on a fraction of a minor unit, and beyond MaxAmount.
func ParseDecimal(decimal, currency string) (amount int64, ok bool) {
	unsigned, negative := strings.CutPrefix(decimal, "-")
	whole, fraction, _ := strings.Cut(unsigned, ".")
	if whole == "" && fraction == "" {
		return 0, false
	}
	exponent := Exponent(currency)
	if fraction = strings.TrimRight(fraction, "0"); len(fraction) > exponent {
		return 0, false
	}
	for _, digits := range [...]string{whole, fraction, "0000"[:exponent-len(fraction)]} {
		for _, digit := range []byte(digits) {
			if amount = amount*10 + int64(digit-'0'); digit-'0' > 9 || amount > MaxAmount {
				return 0, false
			}
		}
	}
	if negative {
		amount = -amount
	}
	return amount, true
}

// Decimal writes an amount in major units: 2500 USD is "25.00".
func Decimal(amount int64, currency string) string {
	digits, negative := strings.CutPrefix(strconv.FormatInt(amount, 10), "-")
	if exponent := Exponent(currency); exponent > 0 {
		digits = strings.Repeat("0", max(0, exponent+1-len(digits))) + digits
		digits = digits[:len(digits)-exponent] + "." + digits[len(digits)-exponent:]
	}
	if negative {
		return "-" + digits
	}
	return digits
}

// Amount returns price times quantity, and whether that is known.
func (t Terms) Amount() (int64, bool) {
	if !t.Priced || t.Quantity > 0 && t.Price > math.MaxInt64/t.Quantity {
		return 0, false
	}
	return t.Price * t.Quantity, true
}
