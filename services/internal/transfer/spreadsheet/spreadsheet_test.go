package spreadsheet

import "testing"

func TestRewritesAreToldFromEdits(t *testing.T) {
	for want, pairs := range map[bool][][2]string{
		true: {
			{"007", "7"},
			{"+49301234", "49301234"},
			{"1.50", "1,5"},
			{"1,000", "1000"},
			{"1e5", "1.00E+05"},
			{"50%", "0.5"},
			{"$5", "$5.00"},
			{"(5)", "-5"},
			{"4006381333931", "4.00638E+12"},
			{"12345678901234567", "12345678901234500"},
			{"3.14159265358979", "3.141592654"},
			{"true", "TRUE"},
			{"false", "FALSCH"},
			{"=1+1", "2"},
			{"'=x", "=x"},
			{" padded ", "padded"},
			{"a\r\nb", "a\nb"},
			{"1-2", "2-Jan"},
			{"1/2", "01/02/27"},
			{"March 2025", "Mar-25"},
			{"1.2", "01. Feb"},
			{"2024-03-01", "3/1/2024"},
			{"2024-03-01 10:30:15", "01.03.2024 10:30"},
			{"14:30", "02:30:00 PM"},
			{"12:30", "0.5208333"},
			{"Müller", "MÃ¼ller"},
			{"Müller", "MÃ¼ller GmbH"},
			{"Müller", "M√ºller"},
			{"Müller", "M?ller"},
			{"Müller", "MŸller"},
			{"Müller", "M\uFFFDller"},
			{"東京", "æ±äº¬"},
			{"Müller", "Mu\u0308ller"},
			{"a b", "a\u00a0b"},
			{"voilà", "voilÃ\u00a0"},
			{"日本", "??"},
			{"日本 alt", "?? neu"},
			{"Party 🎉", "Party ??"},
			{"Łódź", "£ódŸ"},
			{"Привет", "Ïðèâåò"},
			{"Привет", "РџСЂРёРІРµС‚"},
		},
		false: {
			{"Sale", "sale"},
			{"a  b", "a b"},
			{"2024", "2025"},
			{"1.5", "15"},
			{"$5", "€5"},
			{"5", "5 €"},
			{"1.2", "1.3"},
			{"1.2", "2.1"},
			{"1.2", "1.2.1"},
			{"true", "false"},
			{"4006381333931", "4006381333932"},
			{"2024-03-01", "2024-04-01"},
			{"2024-03-01", "2024-01-03"},
			{"March 2025", "April 2025"},
			{"Q1 2025", "Q1-2025"},
			{"", "0"},
			{"Müller", "Möller"},
			{"Müller", "Muller"},
			{"Győr", "Gyor"},
			{"Café Paris", "Coffee?"},
			{"日本", "JP"},
			{"MÃ¼ller", "Müller"},
			{"Café", "Café’s"},
			{"Café", "Café – new"},
			{"été", "l’école"},
			{"Spaß", "Spaß…"},
		},
	} {
		for _, pair := range pairs {
			if Rewrote(pair[0], pair[1]) != want {
				t.Errorf("Rewrote(%q, %q) is %v", pair[0], pair[1], !want)
			}
		}
	}
}

func TestOrdinaryCodesAreNoValues(t *testing.T) {
	for code, want := range map[string]bool{"7": true, "2-Jan": true, "1/2/2027": true, "TRUE": true, "true": false, "may": false, "sale-2025": false, "aB3": false} {
		if IsValue(code) != want {
			t.Errorf("IsValue(%q) is %v", code, !want)
		}
	}
}
