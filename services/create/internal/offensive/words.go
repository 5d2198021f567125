package offensive

import (
	"slices"
	"strings"

	goaway "github.com/TwiN/go-away"
)

// The library supplies the words. The lists here, which are model-labelled, say how each
// is matched.
var (
	// everyWord includes the mild ones.
	everyWord = slices.Concat(goaway.DefaultProfanities, goaway.DefaultFalseNegatives)

	// mild words are allowed in an alias, because they are neutral or have an everyday meaning.
	mild = strings.Fields(`balls bugger butt crap feck flange gtfo gyat hoe jerk muff naked
		nipple nips nude poop prick queer sex spunk stfu turd`)

	// unmistakable words are refused even inside a longer word.
	unmistakable = strings.Fields(`asshole ballsack bitch blowjob cunt dildo douchebag dumbass
		faggot fellatio fuck fvck phuck fudgepacker masturbat nigga nigger pedophil porn prostitut rimjob suckmy`)

	// wholeWords are refused alone, with an ending, or in a compound.
	wholeWords = slices.DeleteFunc(slices.Concat(everyWord, unmistakable, []string{"fck"}), func(w string) bool { return slices.Contains(mild, w) })

	endings = strings.Fields(`s es z ed er ers ing y ies ier iest`)

	// compoundParts form compounds with the offensive words, before or after them.
	compoundParts = strings.Fields(`bag big bull dip dog dumb eat face faced fat free gang hard hat head hole holy
		horse hot house hub huge jack kick kiss less lick licker little load lord my neo of off piece post sex shot show
		slut smart storm stain suck sucker sucking tiny wad wipe you your`)

	// innocent words and phrases contain an offensive word, or look like a form of one.
	innocent = strings.Fields(`scunthorpe snigger niggard shiitake shitake cocker cocky cocked cocking
		cockier cockiest dicker dickies dickys dickey assessed asser booby boobies pussycat pussywillow pussyfoot
		retarder retarding titter mobydick vandyke cumlaude mainecoon rapecrisis bluetit greattit
		coonhound assy bagass bagasses cockhorse cockshot coondog cummer dicky dyked hornyhead postanal stormcock
		dicksmith dickvan dickclark dickcheney dicktracy dickssporting spotteddick coonrapids cooncat cockrobin
		cumdividend hornytoad pussybow coaltit`)

	// innocentParts contain an unmistakable word, and are harmless inside a longer word too. Many Thai names have "porn".
	innocentParts = strings.Fields(`scunthorpe snigger niggard pornament pornichet pornchai pornthip porntip
		siriporn supaporn somporn jiraporn kanokporn nattaporn pattaraporn`)
)
