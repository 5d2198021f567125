package money

import "testing"

func TestCurrenciesAreThoseOfISO4217(t *testing.T) {
	for code, want := range map[string]string{"eur": "EUR", "Jpy": "JPY", "ves": "VES", "XCG": "XCG"} {
		if got, ok := ParseCurrency(code); !ok || got != want {
			t.Errorf("%s gave %q, %t", code, got, ok)
		}
	}
	for _, code := range []string{"", "EU", "EURO", "ABC", "XXX", "xts", "€", "978", " EUR", "VEſ"} {
		if _, ok := ParseCurrency(code); ok {
			t.Errorf("%q is taken for a currency", code)
		}
	}
}

func TestAmountsHaveTheDecimalsOfTheirCurrency(t *testing.T) {
	for want, amount := range map[string]int64{
		"0.05 EUR": 5, "1,234.50 USD": 123450, "1,234,567 JPY": 1234567, "0 JPY": 0, "1.500 KWD": 1500, "0.012 IQD": 12, "150.00 IDR": 15000,
		"92,233,720,368,547,758.07 EUR": 1<<63 - 1,
	} {
		if got := Format(amount, want[len(want)-3:]); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
