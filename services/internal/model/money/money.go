// Package money knows the currencies of ISO 4217, and writes amounts of their minor units.
package money

import (
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/currency"
)

// newer has the codes that were assigned after the table of golang.org/x/text/currency was made.
var newer = []string{"MRU", "SLE", "UYW", "VED", "VES", "XAD", "XCG", "ZWG"}

// ParseCurrency returns a currency's code in capitals, and reports whether it is one.
func ParseCurrency(code string) (string, bool) {
	if i := slices.IndexFunc(newer, func(known string) bool { return len(code) == 3 && strings.EqualFold(known, code) }); i >= 0 {
		return newer[i], true
	}
	unit, err := currency.ParseISO(code)
	return unit.String(), err == nil && unit != currency.XXX && unit != currency.XTS
}

// decimals returns the length of a currency's minor unit in ISO 4217. The table in golang.org/x/text/currency has
// the decimals of everyday use instead, and so would make 100 times too much of an amount in IDR.
func decimals(code string) int {
	switch code {
	case "BIF", "CLP", "DJF", "GNF", "ISK", "JPY", "KMF", "KRW", "PYG", "RWF", "UGX", "UYI", "VND", "VUV", "XAF", "XOF", "XPF":
		return 0
	case "BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND":
		return 3
	case "CLF", "UYW":
		return 4
	default:
		return 2
	}
}

// Format writes an amount of minor units that is not negative, as in "1,234.50 EUR".
func Format(amount int64, code string) string {
	digits, places := strconv.FormatInt(amount, 10), decimals(code)
	digits = strings.Repeat("0", max(0, places+1-len(digits))) + digits
	whole, fraction := digits[:len(digits)-places], digits[len(digits)-places:]
	for at := len(whole) - 3; at > 0; at -= 3 {
		whole = whole[:at] + "," + whole[at:]
	}
	return strings.TrimSuffix(whole+"."+fraction, ".") + " " + code
}
