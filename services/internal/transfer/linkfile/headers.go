package linkfile

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// synonyms lists the folded headers of each field, in groups. If a file has several, the one from the
// earliest group wins. A field's own name wins over all of them, unless it is listed too, as "url" is.
//
//nolint:misspell // These are words of other languages.
var synonyms = map[Field][]string{
	fieldURL: {
		"longurl longlink urllong destinationurl destinationlink originalurl originallink targeturl targetlink fullurl " +
			"zielurl ziellink zieladresse langeurl langerlink urldedestination urlcible urllongue lienlong urldorigine " +
			"urldedestino urldestino urllarga urloriginal urllonga enlacelargo urldidestinazione urllungo doelurl adresdocelowy " +
			"actiondataurl actiondata",
		"destination target long dest redirectto redirecturl redirectsto finalurl landingpage landingpageurl tourl goesto pointsto " +
			"ziel cible destino destinazione bestemming doel cel mal kohde",
		"url uri",
		"link href to redirect original website webaddress weblink urls links lien enlace ligacao collegamento lank linkki odkaz webseite",
		"address adresse adres direccion endereco indirizzo",
	},
	fieldCode: {
		"shortcode slashtag slug backhalf keyword alias shortkey shortname shortid shortpath customslug customcode urlslug urlcode ending urlending " +
			"kurzcode kurzel kurzname codecourt codigo codigocorto codigocurto codice kod kode koodi",
		"short key path customalias hash shortcut pfad chemin raccourci ruta clave",
	},
	fieldShortURL: {
		"shortlink bitlink bitlylink urlshort shortenedurl shortenedlink tinyurl kurzlink kurzurl kurzerlink liencourt urlcourte " +
			"enlacecorto urlcorta linkcurto urlcurta linkbreve urlbreve kortelink korteurl krotkilink kortlank",
		"shortened golink prettylink vanityurl vanitylink brandedurl brandedlink",
	},
	fieldCustomURL: {"customlink customlinks custombitlink custombitlinks"},
	fieldDomain:    {"shortdomain domainname domaine dominio domein domena doman", "host hostname"},
	fieldTitle: {
		"linktitle pagetitle titel titre titulo titolo tytul tittel otsikko nazev",
		"name linkname bezeichnung nom nombre nome naam nazwa namn navn",
		"description beschreibung descripcion descricao descrizione omschrijving beschrijving opis beskrivning",
	},
	fieldTags: {
		"tag schlagworte schlagworter stichworte stichworter etiquettes motscles etiquetas etichette tagi taggar trefwoorden",
		"labels categories category kategorie kategorien categorie categoria categorias",
	},
	fieldCampaign: {"campaignname kampagne campagne campana campanha campagna kampania kampanj", "utmcampaign"},
	fieldCreatedAt: {
		"created creation createdon datecreated createddate createdtime createdatutc creationdate creationtime createtime dateadded " +
			"erstellt erstelltam erstellungsdatum angelegt angelegtam creele datedecreation cree creado creadoel fechadecreacion fechacreacion " +
			"criado criadoem datadecriacao creato creatoil datadicreazione datacreazione aangemaakt aangemaaktop utworzono datautworzenia skapad oprettet opprettet",
		"timestamp date datetime added datum fecha data dato",
	},
	"updated_at": {"updated updatedon lastedit lastupdated lastmodified modified modifiedat geandert geandertam modifiele"},
	fieldExpiresAt: {
		"expires expiry expiration expireat expirein expireson expirydate expirationdate expiredate validuntil metavaliduntil " +
			"ablauf ablaufdatum gultigbis lauftab expire expirele datedexpiration caduca caducidad expira expiraem vencimiento validade scadenza verloopt vervaldatum wygasa",
	},
	"starts_at":  {"validsince validfrom metavalidsince gultigab"},
	"created_by": {"owner creator erstelltvon"},
	fieldDisabled: {
		"archived isarchived banned blocked deleted isdeleted hidden inactive isdisabled suspended paused " +
			"archiviert deaktiviert gesperrt archive desactive archivado desactivado arquivado archiviato gearchiveerd",
	},
	fieldEnabled:   {"active isactive isenabled aktiv actif activo ativo attivo actief aktywny"},
	fieldStatus:    {"state linkstatus statut estado stato"},
	fieldPassword:  {"passwort kennwort motdepasse contrasena senha wachtwoord haslo"},
	"has_password": {"passwordprotected protected"},
	fieldClicks: {
		"totalclicks clickstotal clickcount visits visitcount visitscount totalvisits visitssummarytotal hits engagements totalengagements " +
			"klicks aufrufe besuche clics visites visitas cliques clic visite kliks klikken klikniecia klick klik",
		"views userclicks count",
	},
	"max_clicks":        {"maxvisits metamaxvisits clickslimit clicklimit"},
	fieldRedirectStatus: {"redirectcode statuscode httpcode"},
	"forward_query":     {"preservequerystring preservequeryparams"},
	fieldCondition:      {"regex isregex"},
}

// sourceHeaders are what lists of redirects call the old address. They have other uses too, so the values decide.
var sourceHeaders = wordSet("from fromurl frompath source sourceurl sourcepath src old oldurl oldlink oldpath redirectfrom origin request requesturl von quelle alteurl")

// customHeader matches the headers of a second short URL for the same destination.
var customHeader = regexp.MustCompile(`^(?:custom|vanity|branded)`)

const (
	// rankPlainURL is the rank of the header "url". From there on, a header does not say which URL it means.
	rankPlainURL = 3
	// rankUnlikely is added if a column's values do not fit its header, and rankPadded if the header has extra words.
	rankUnlikely = 10
	rankPadded   = 20
)

// meaning is the field that a header names. The lower the rank, the more certain that is.
type meaning struct {
	field Field
	rank  int
}

var meanings = func() map[string]meaning {
	all := map[string]meaning{}
	for _, field := range Fields() {
		all[fold(string(field))] = meaning{field, 0}
	}
	for field, groups := range synonyms {
		for rank, group := range groups {
			for name := range strings.FieldsSeq(group) {
				all[name] = meaning{field, rank + 1}
			}
		}
	}
	return all
}()

// paddings lists the extra words that a header can have without changing its meaning.
var paddings = []struct {
	field Field
	words map[string]bool
}{
	{fieldShortURL, wordSet("custom vanity branded desired preferred generated new my our full final")},
	{fieldCode, wordSet("short custom vanity desired preferred link url")},
	{fieldURL, wordSet("full long final page web")},
	{fieldTitle, wordSet("short link page")},
	{fieldTags, wordSet("short link")},
	{fieldClicks, wordSet("number no of total count all time lifetime link")},
	{fieldCreatedAt, wordSet("date time timestamp at on of utc link")},
	{fieldExpiresAt, wordSet("date time timestamp at on of utc link")},
}

// meaningOf returns the field that a header names. It also understands headers such as "Number of clicks".
func meaningOf(header string) meaning {
	if m, ok := meanings[nameOf(header)]; ok || len(header) > maxHeaderBytes {
		return m
	}
	header, _, _ = strings.Cut(strings.ToLower(header), "(")
	words := strings.FieldsFunc(header, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	for _, p := range paddings {
		rest := slices.DeleteFunc(slices.Clone(words), func(word string) bool { return p.words[word] })
		if m := meanings[fold(strings.Join(rest, ""))]; m.field == p.field {
			return meaning{p.field, rankPadded + m.rank}
		}
	}
	return meaning{}
}

var plainLetters = strings.NewReplacer("ß", "ss", "ł", "l", "ø", "o")

// fold removes the differences between spellings of a word: case, accents, spaces and punctuation.
func fold(text string) string {
	return plainLetters.Replace(strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, norm.NFKD.String(text)))
}

// nameOf folds a header. It drops a remark in brackets, as in "Created (UTC)".
func nameOf(header string) string {
	if len(header) > maxHeaderBytes {
		return ""
	}
	name := fold(header)
	if i := strings.IndexAny(header, "([（"); i > 0 && meanings[name].field == "" {
		return fold(header[:i])
	}
	return name
}

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}
