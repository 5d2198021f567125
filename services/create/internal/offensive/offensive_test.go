package offensive

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

// The examples are model-labelled.

func TestOffensiveAliasesAreRefused(t *testing.T) {
	for alias := range strings.FieldsSeq(`fuck FUCK FuCk fück ｆｕｃｋ f-u-c-k go-f.u.c.k-off fu-ck fuuuck fuckyou motherfucker
		shit shits shitty sh1t 5h1t sh-it shit2024 bullshit shithead holy_shit BigShitSale myASSHere ass asses a55 a55hole
		jackass dumbass b1tch bitches cunts dickhead cocksucker s1ut slutty wh0re wanker twats bastards raped rapists
		nazis neonazi n1gger faggots pornhub masturbation pissed-off b00bs scunthorpe-cunt 💥shit💥 phuck fvck fck
		n1663r f4660t b00b5 big-b00b5 5h17 4ss pen15 p0rn bullshi7 sh1t2024 sh1111t sh-1-t a55h0l3 n1gg469 fuck-deadbeef01 cummed shitted`) {
		if !Alias(alias) {
			t.Errorf("%q is allowed", alias)
		}
	}
}

func TestInnocentAliasesAreAllowed(t *testing.T) {
	for alias := range strings.FieldsSeq(`Scunthorpe classic assets cocktail analytics therapist Essex shiitake
		title dickens grape sussex peacock assassin assess passion bass-guitar cockpit hancock cumin document Penistone
		raccoon tycoon snigger niggardly retardant arsenal parse scrap swank saltwater analysis canal janus uranus
		the-pen-is-blue its-hit this-hit who-reads moby-dick MobyDick magna-cum-laude maine-coon sex-education queer-film
		naked-eye golf-balls flange galaxy-a55 455 2024 q3-report as-seen a-s mishit cocker-spaniel 日本語 🎉 pushit
		cum_laude top-or-not rapeseed WhoReads assured Fagin cumin
		l4614 L4614 fa65 AS-5 TI-75 PEN-15 a5555 4455e k7ass9q Cancun7 a55e5555 1b4e28ba-b00b-4fa9-a55d-0016d3cca427
		labiated stormcock coondog Siriporn shopornaments dick-smith coon-rapids spotted-dick`) {
		if Alias(alias) {
			t.Errorf("%q is refused", alias)
		}
	}
}

func TestALetterAndANumberIsNoWord(t *testing.T) {
	for letters := range strings.FieldsSeq("a b l p t fa sh") {
		for number := range 10_000 {
			if alias := letters + strconv.Itoa(number); alias != "a55" && Alias(alias) {
				t.Errorf("%q is refused", alias)
			}
		}
	}
}

func TestCodeLooksInside(t *testing.T) {
	for code, want := range map[string]bool{
		"xFuCk9Q": true, "Q5h1tzz": true, "zzzzA55": true, "s1utXYZ": true, "classic": true, "7SeXq2k": true,
		"Xk3Qm9Z": false, "fuXckQ2": false, "": false,
	} {
		if Code(code) != want {
			t.Errorf("Code(%q) = %t", code, !want)
		}
	}
}

func TestFewRandomCodesAreRejected(t *testing.T) {
	const (
		alphabet = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
		samples  = 200_000
	)
	random, code, rejected := rand.New(rand.NewPCG(1, 2)), make([]byte, 7), 0
	for range samples {
		for i := range code {
			code[i] = alphabet[random.IntN(len(alphabet))]
		}
		if Code(string(code)) {
			rejected++
		}
	}
	t.Logf("%.2f%% rejected", 100*float64(rejected)/samples)
	if rejected == 0 || rejected > samples/100 {
		t.Errorf("%d of %d are rejected", rejected, samples)
	}
}
