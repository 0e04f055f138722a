package sim

import "strings"

// An ID looks random, yet its first twelve characters are a scrambled (kind,
// gift, number). So nothing stores IDs, and the APIs find an object without an
// index.

type idKind uint8

const (
	subscriptionID idKind = iota
	customerID
	planID
	eventID
	invoiceID
	intentID // Stripe's payment intent, Razorpay's order
	paymentID
	linkID // Stripe's invoice payment
	refundID
	disputeID
	reversalID
	balanceID
	itemID
	lineID
	methodID
	requestID
	idKinds
)

type idFormat struct {
	prefix string
	length int
}

var (
	stripeIDs = [idKinds]idFormat{
		subscriptionID: {"sub_", 24}, customerID: {"cus_", 14}, planID: {"price_", 24}, eventID: {"evt_", 24},
		invoiceID: {"in_", 24}, intentID: {"pi_", 24}, paymentID: {"ch_", 24}, linkID: {"inpay_", 24},
		refundID: {"re_", 24}, disputeID: {"du_", 24}, balanceID: {"txn_", 24}, itemID: {"si_", 14},
		lineID: {"il_", 24}, methodID: {"pm_", 24}, requestID: {"req_", 14},
	}
	paypalIDs = [idKinds]idFormat{
		subscriptionID: {"I-", 12}, customerID: {"", 13}, planID: {"P-", 24}, eventID: {"WH-", 35},
		paymentID: {"", 17}, linkID: {"", 17}, refundID: {"", 17}, disputeID: {"PP-R-", 13}, reversalID: {"", 17},
	}
	razorpayIDs = [idKinds]idFormat{
		subscriptionID: {"sub_", 14}, customerID: {"cust_", 14}, planID: {"plan_", 14}, eventID: {"", 14},
		invoiceID: {"inv_", 14}, intentID: {"order_", 14}, paymentID: {"pay_", 14}, refundID: {"rfnd_", 14},
		disputeID: {"disp_", 14}, itemID: {"item_", 14}, lineID: {"li_", 14}, methodID: {"card_", 14},
	}
)

func formatOf(p Provider, kind idKind) idFormat {
	switch p {
	case Stripe:
		return stripeIDs[kind]
	case PayPal:
		return paypalIDs[kind]
	}
	return razorpayIDs[kind]
}

const (
	alphabet  = "23456789ABCDEFGHJKLMNPQRSTUVWXYZ" + "01456789abcdefghjklmnpqrstuvwxyz"
	codeChars = 12
	codeMask  = 1<<(5*codeChars) - 1
	scrambler = 0x9e3779b97f4a7c15
	// unscrambler times scrambler is 1, modulo 2^64.
	unscrambler = 0xf1de83e19937733d
)

func mix(x uint64) uint64 {
	x += scrambler
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func appendID(b []byte, key uint64, p Provider, kind idKind, gift, n int) []byte {
	code := (uint64(kind)<<55 | uint64(gift)<<32 | uint64(uint32(n))) ^ key
	for range 3 {
		code = code * scrambler & codeMask
		code ^= code >> 30
	}
	format := formatOf(p, kind)
	b = append(b, format.prefix...)
	start := len(b)
	noise := mix(code)
	lower := noise
	if p == PayPal {
		lower = 0
	}
	for i := range format.length {
		if i > 0 && i%codeChars == 0 {
			noise = mix(noise)
			code = noise
		}
		b = append(b, alphabet[code&31|lower&1<<5])
		code, lower = code>>5, lower>>1
	}
	if p == PayPal && kind == eventID {
		b[start+17] = '-'
	}
	return b
}

func (g *Gift) appendID(b []byte, kind idKind, n int) []byte {
	return appendID(b, g.world.key, g.Provider, kind, g.index, n)
}

func (g *Gift) id(kind idKind, n int) string {
	var buf [48]byte
	return string(g.appendID(buf[:0], kind, n))
}

// find returns the gift and number that an ID was made from, or a nil gift.
// The caller checks that the gift has an object of that number.
func (w *World) find(p Provider, kind idKind, id string) (*Gift, int) {
	rest, ok := strings.CutPrefix(id, formatOf(p, kind).prefix)
	if !ok || len(rest) < codeChars {
		return nil, 0
	}
	var code uint64
	for i := codeChars - 1; i >= 0; i-- {
		code = code<<5 | uint64(strings.IndexByte(alphabet, rest[i])&31)
	}
	for range 3 {
		code ^= code >> 30
		code = code * unscrambler & codeMask
	}
	code ^= w.key
	gift, n := int(code>>32&(1<<23-1)), int(uint32(code))
	if gift >= len(w.all) || w.all[gift].Provider != p || w.all[gift].id(kind, n) != id {
		return nil, 0
	}
	return w.all[gift], n
}
