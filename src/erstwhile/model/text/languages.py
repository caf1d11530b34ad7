"""Tells roughly which languages a text is in, by its script, function words, letters and endings.

One short sentence must do, so the answer may be several languages. Their names are Snowball's.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import chain


@dataclass(frozen=True, slots=True)
class Language:
    """The signs of one language, each kind separated by spaces."""

    name: str
    script: str  # the first word of its letters' names in Unicode
    function_words: str
    spellings: str = ""  # letters, or runs of them, that English words lack
    endings: str = ""


# fmt: off
LANGUAGES = (
    Language("english", "LATIN", """
        a about am an and any are arent as at be because been being both but by can cannot cant could couldnt did didnt
        do does doesnt doing dont each for from had hadnt has hasnt have havent having he her here hers herself him
        himself his how i if in into is isnt it its itself just me my myself no nor not of on or our ours ourselves
        shall she should shouldnt so some such than that the their theirs them themselves then there these they this
        those to too us very was wasnt we were werent what when where which while who whom whose why will with wont
        would wouldnt you your yours yourself yourselves"""),
    Language("basque", "LATIN", """
        eta da dira du dute dut ditu ditut dago daude zen ziren ez bat hau hori baina edo ere nire bere gure zer non
        nola nor noiz behar izan""", "", "tzen tzeko tzea aren arekin etan etako etara etik rako eak oak rrak"),
    Language("catalan", "LATIN", """
        el la els les un una uns unes de del dels al als i o que què amb per pel en a és són està estan ha han hi ho no
        es més però com on quan qui aquest aquesta això meu meva seu seva molt cada""", "l·l à è ò ç ï", "ció itat"),
    Language("czech", "LATIN", """
        a i v ve na se si je jsou jsem byl byla bylo být s z ze do o k ke u od po pro při za že to ten ta tento ale nebo
        jak co kde kdy kdo proč který která které jaký jaká má mám můj není také""", "ř ě ů ý č š ž ň ť á í",
        "ovat uje ého ých ami ovi kou"),
    Language("danish", "LATIN", """
        og i at det den de en et er var til på af med for som ikke har havde jeg du han hun vi der fra om men eller kan
        skal vil blev hvad hvor hvordan hvem hvornår hvorfor min mit sin hver have her""",
        "æ ø å", "erne ede heden ingen elsen"),
    Language("dutch", "LATIN", """
        de het een en van in is zijn was dat die dit deze op te met voor niet aan er ook als bij naar uit om maar of
        wordt worden heeft hebben heb ik je jij hij zij ze wij we mijn wat waar hoe wie wanneer waarom welke kan moet
        elke had me over""", "ij", "heid heden ingen tje tjes eren elen ten gen aar aard eer eert"),
    Language("esperanto", "LATIN", """
        la kaj de en al estas estis mi vi li ŝi ĝi ni ili ne ke kun por sur el kiu kio kie kiel kiam ĉu tiu tio sed aŭ
        mia""", "ĉ ĝ ĥ ĵ ŝ ŭ", "oj ojn aj ajn"),
    Language("estonian", "LATIN", """
        ja on ei et see ta ma mina sa me nad oli ole kui aga või ka mis kes kus kuidas millal miks oma minu seda selle
        ning iga""", "õ ä ü öö", "vad takse mine mise dele sse tega dega ndas"),
    Language("finnish", "LATIN", """
        ja on ovat ei oli olen olla että se ne hän minä sinä me te he tämä tuo joka jotka mutta tai kun jos kuin myös
        mikä mitä missä miten kuka milloin miksi kanssa minun sen voi voit""", "ä ö yy",
        "ssa ssä stä llä olla alla ulla lta ltä ksi vat vät nen aan ään iin een oon uun tta ttä kaa taa ttu uu oja iden"
        " ista osta asta esta alle olle"),
    Language("french", "LATIN", """
        le la les un une des du de au aux et ou est sont était être a ont dans en sur pour par avec sans que qui quoi
        quel quelle quels quelles où quand comment pourquoi ne pas ce cet cette ces il elle ils elles je tu nous vous on
        se son sa ses mon ma mes notre votre leur mais chez chaque me as""",
        "é è ê à ç ù û î ô œ", "eaux aux eux aient ez eurs ique iques"),
    Language("german", "LATIN", """
        der die das den dem des ein eine einen einem einer eines und oder aber ist sind war waren wird werden wurde hat
        haben habe nicht kein keine mit von vom zu zum zur auf für aus bei beim nach über im in am an ich du er sie es
        wir ihr mein meine sein seine sich dass auch als wenn wie was wer wo wann warum welche welcher welches kann muss
        jede jeden jeder diese dieser dieses noch nur man so will""",
        "ä ö ü ß",
        "ung ungen ten gen heit keit heiten keiten schaft lich liche lichen isch ische ischen chen tzt eln ieren iert"),
    Language("hungarian", "LATIN", """
        a az egy és vagy de hogy nem van vannak volt is ez ezt azt meg már csak még mint ha én te ő mi ki hol hogyan
        mikor miért mit melyik kell minden""", "ő ű á é ö ü sz zs", "ban ben nak nek ból ből hoz hez okat eket ják"),
    Language("indonesian", "LATIN", """
        yang dan di ke dari ini itu untuk dengan pada adalah tidak akan atau juga saya aku anda kamu dia kami kita
        mereka ada sudah bisa dapat dalam oleh apa siapa mana kapan bagaimana mengapa
        setiap sedang tersebut lalu sebuah""", "",
        "kan nya aan ngan"),
    Language("irish", "LATIN", """
        an na agus is tá bhí níl ní ar ag le i sa den don mé tú sé sí muid siad mo ach nó seo sin cad cá conas cé
        atá gach""", "bhf aoi mh á í ú", "acha anna aigh aidh adh"),
    Language("italian", "LATIN", """
        il lo la i gli le un uno una di del dello della dei degli delle a al alla ai da dal dalla in nel nella nei con
        su sul sulla per e ed o è sono era ha hanno ho che chi cosa dove come quando perché quale non si mi io lui lei
        noi mio mia suo sua questo questa ma anche più ogni""",
        "à è ì ò ù", "zione zioni mente ono ano etto etti aggio ato ati ata iamo tti gli ggi ndo"),
    Language("lithuanian", "LATIN", """
        ir yra buvo kad bet ar su į iš ant prie apie nuo iki aš tu jis ji mes jie mano tai kas kur kaip kada kodėl kuris
        ne""", "ė į ų ū ą š ž č", "oje ose ams oms ais iai ius"),
    Language("norwegian", "LATIN", """
        og i å at det den de en et ei er var til på av med for som ikke har hadde jeg du han hun vi fra om men eller kan
        skal vil ble hva hvor hvordan hvem når hvorfor min mitt sin hver her""", "æ ø å kj", "sjon heten ingen ene"),
    Language("polish", "LATIN", """
        i w we z ze na do o od po za dla przez przy się nie jest są był była było być to ten ta te że ale lub albo czy
        jak co kto gdzie kiedy dlaczego który która które jaki jaka ja ty on ona my mój moja ma mam oraz""",
        "ą ę ł ś ź ż ć ń cz rz sz", "ów ych ego ami owy owa owe uje anie enie cja cji emy imy ach owi"),
    Language("portuguese", "LATIN", """
        o a os as um uma de do da dos das em no na nos nas ao aos por pelo pela para com sem e ou que é são está estão
        foi tem não se eu ele ela você meu minha seu sua este esta isso mas mais como onde quando quem qual cada me""",
        "ã õ ç ê ô á é í ó ú", "mente dade agem ados adas ando inho inha aram"),
    Language("romanian", "LATIN", """
        și şi în la de pe cu din pentru un o al ale este sunt e fost are au nu se să că ce cine unde cum când care eu el
        ea noi meu mea acest această dar sau mai fiecare""", "ă ș ț ş ţ â î", "ului ilor elor ul rile"),
    Language("serbian", "LATIN", """
        i u na je su sam se da za od do sa iz o ne ali ili kao što šta ko gde gdje kako kada zašto koji koja koje ja on
        ona mi moj moja ovo to bio bila""", "đ ć č š ž", "ima ama anje enje ati iti cija"),
    Language("sesotho", "LATIN",
        "le ho ka ke ea ya oa wa ba sa tsa tse ha hore empa kapa bona rona hona eng kae", "tš"),
    Language("spanish", "LATIN", """
        el la los las un una unos unas de del al a en con por para sin sobre y o que qué es son está están fue hay ha
        han no se lo le me mi mis su sus yo él ella este esta esto pero más muy como cómo donde dónde cuando cuándo
        quién cuál cada""", "ñ á é í ó ú", "ción ciones dad dades mente ados adas ando iendo aron ieron amos"),
    Language("swedish", "LATIN", """
        och i att det den de en ett är var till på av med för som inte har hade jag du han hon vi från om men eller kan
        ska vill blev vad hur vem när varför vilken min mitt sin varje""", "å ä ö", "arna erna orna ade heten ningen"),
    Language("turkish", "LATIN", """
        ve bir bu şu o da de ile için gibi ama veya çok daha her ne nerede nasıl neden kim hangi mi mı mu mü ben sen biz
        siz benim var yok değil olarak olan""", "ı ğ ş ç ü ö",
        "yor yorum yorlar lar ler leri lerde larda lerin lardan lerden dan nda nde mak mek ecek acak"),
    Language("russian", "CYRILLIC", """
        и в во не на с со к ко у о об от до по за из для при про без а но или да же ли бы что чтобы как так где когда
        кто куда почему зачем сколько какой какая какое какие который которая которые это этот эта эти то тот я ты он
        она оно мы вы они меня мне мой моя мои его ее её их ему ей нас нам наш вас вам ваш был была было были быть есть
        если уже""", "ы э ё я ю й ь щ"),
    Language("serbian", "CYRILLIC", """
        и у на је су сам се да за од до са из о не али или као што шта ко где како када зашто који која које ја он она
        ми мој моја ово то""", "ђ ј љ њ ћ џ"),
    Language("greek", "GREEK", """
        ο η το οι τα του της των τον την τη τους τις ένα ένας μια και ή σε στο στη στην στον στα στις με για από να θα
        δεν είναι ήταν που πού πώς τι ποιος ποια ποιο πότε γιατί αυτό αυτή αυτός μου σου μας σας αλλά ότι"""),
    Language("arabic", "ARABIC", """
        في من إلى على عن مع و أو ثم أن إن لا ما ماذا لم لن هل هو هي هم أنا نحن أنت هذا هذه ذلك تلك الذي التي كان كانت
        قد كيف أين متى لماذا""", "ة ي ك أ إ"),
    Language("persian", "ARABIC", """
        و در به از که را با این آن برای است هست بود شد یک تا یا اما هم من تو او ما شما چه چی کجا چرا چگونه چطور آیا
        چیست""", "پ چ ژ گ ی ک"),
    Language("hebrew", "HEBREW", """
        של את על עם אל לא כן זה זאת זו הוא היא הם אני אתה אנחנו יש אין היה גם או אבל כי אם מה מי איפה איך מתי למה"""),
    Language("yiddish", "HEBREW", "און דער די דאס דאָס איז ניט נישט מיט פון פֿון צו איך ער זי זיי", "ײ װ ױ אַ אָ"),
    Language("hindi", "DEVANAGARI", """
        का की के को में से पर ने और या है हैं था थी थे यह वह ये वे मैं हम आप एक नहीं भी क्या कौन कहाँ कब कैसे
        क्यों लिए"""),
    Language("nepali", "DEVANAGARI", "र छ छन् हो थियो मा को का ले लाई यो त्यो म हामी पनि के कहाँ कसरी किन", "हरू छ"),
    Language("armenian", "ARMENIAN",
        "և ու է են էր եմ որ այս այն ես դու նա մենք իմ ինչ ով որտեղ երբ ինչպես ինչու համար"),
    Language("tamil", "TAMIL", "ஒரு மற்றும் இது அது இந்த அந்த நான் நீ அவர் என் என்ன எங்கே எப்படி ஏன் யார் இல்லை"),
)
# Function words that English texts have too: as words, as names or in code. They are only a hint.
_ALSO_ENGLISH = frozenset("""
    ada agus ale alla als anda apa aux bat ben bei bio come comment con dan das dem den der des del dia die dit dos
    era est eng eta hade han hanno hat hay hon hun jag kami kan kim las lei les los man mam mano mar mas med men met
    mes mia min mina mine mis mit mitt mon nad nas nel noi non nos oli oma par pas pel per pour pro que sam sans see
    sem sen sin ska som son sur sus tai ten til till una uno uns van var vem vil vill voi war wat wer yang yok
    """.split())  # noqa: SIM905
# Endings that many English words have. They count only beside a surer sign.
_ENGLISH_ENDINGS = frozenset("""
    owy ach emy ten gen eer ique iques ata ato ndo
    lar ler ade ede ene ul ban ben ams oms ose sse mine mise ung chen een oon nen ius aux ez owe ista asta ano ono
    dan oak eak ami ama ima kan aren dad ati iti nda nde anie ego
    """.split())  # noqa: SIM905
# fmt: on

_SURE = 1.0
_HINT = 0.4
_FAINT = 0.15
_SCRIPT_ONLY = 0.001
_LEAST_A_WORD = 0.04  # so that a few odd names in a long listing make no language
_RIVAL = 0.65  # of the best score
_MOST_LANGUAGES = 4  # of one script
_PLAINLY_ENGLISH = 0.12  # of a text's distinct words
_SHORT_WORDS = 16
_LONGEST_WORD = 40
_LONGEST_ENDING = 8
_NOT_ASCII_LETTER = re.compile(r"[^\W\x00-\x7f]")
_PUNCTUATION = "\"'()[]*_,.:;!?¿¡«»„“”‘’…،؟।"
_ENGLISH_SPELLING = re.compile(r"th|^wh|ght|(?:ing|ed|ly)$")
_CODE = re.compile(r"^(?:--?[a-z]+|[.~]?/[!-~]+|&&)$")
_ELIDED = re.compile(r"^(?:[cdjlmns]|qu|dell|all|nell)['’](?=\w\w)")

Sign = tuple[str, str, float]  # a script, a language, and how much speaks for it

_FUNCTION_WORDS = [(language, frozenset(language.function_words.split())) for language in LANGUAGES]
ENGLISH_WORDS = _FUNCTION_WORDS[0][1]
_COMMON_ENGLISH = """
    after all always before every get like likes lives more never new now one only out over set up use used uses using
    take thanks works"""
_SHARED_WITH_ENGLISH = ENGLISH_WORDS | {"care", "comment", "ha", "hi", "see", "sed", "son", "um", "vi", "ya", "yo"}
_ONLY_ENGLISH = ENGLISH_WORDS.difference(*(words for _, words in _FUNCTION_WORDS[1:])).union(_COMMON_ENGLISH.split())


def languages_of(text: str) -> tuple[str, ...]:
    """Return the languages other than English that a text may be in."""
    return tuple(dict.fromkeys(name for _, name, _ in _likeliest(text)))


def function_words_of(text: str) -> set[str]:
    """Return the function words of the languages in Latin letters that a text is surely in."""
    names = {name for script, name, score in _likeliest(text) if script == "LATIN" and score >= 2 * _HINT}
    return {word for language, words in _FUNCTION_WORDS if language.name in names for word in words}


def may_be_foreign(text: str) -> bool:
    """Tell whether a text is one short sentence with no sign of English. It may show none of its own either."""
    chunks = text.split(maxsplit=_SHORT_WORDS)
    if not 1 < len(chunks) <= _SHORT_WORDS or not _ONLY_ENGLISH.isdisjoint(map(str.lower, chunks)):
        return False
    return sum(chunk.strip(_PUNCTUATION).isalpha() for chunk in chunks) >= 0.75 * len(chunks)


def script_of(word: str) -> str:
    return unicodedata.name(word[0], "").partition(" ")[0]


def _likeliest(text: str) -> Iterator[Sign]:
    """Yield for each script in a text its best languages, with their scores."""
    chunks = {chunk for chunk in text.split() if len(chunk) <= _LONGEST_WORD}
    if _is_plainly_english(text, chunks):
        return
    scores: dict[str, dict[str, float]] = {}
    for (script, name, weight), count in sorted(Counter(chain.from_iterable(map(_signs, chunks))).items()):
        of_script = scores.setdefault(script, {})
        of_script[name] = of_script.get(name, 0) + weight * count
    for script, of_script in scores.items():
        english = of_script.pop("english", 0)
        least = _RIVAL * max(of_script.values(), default=0)
        if script == "LATIN":
            # A long text may be half English. A short one must be less English than anything else.
            outweighs_english = min(english + _FAINT, max(english / 2, 4))
            least = max(least, outweighs_english, 2 * _FAINT, _LEAST_A_WORD * len(chunks))
        best = sorted(of_script, key=lambda name: -of_script[name])
        if best:
            # Those that are level with the last stay, since nothing tells them apart.
            least = max(least, of_script[best[:_MOST_LANGUAGES][-1]])
        yield from ((script, name, of_script[name]) for name in best if of_script[name] >= least)


def _is_plainly_english(text: str, chunks: set[str]) -> bool:
    """Tell so without weighing each word, which most texts are spared."""
    if len(chunks & _ONLY_ENGLISH) < _PLAINLY_ENGLISH * len(chunks):
        return False
    return text.isascii() or not _NOT_ASCII_LETTER.search(text)


@lru_cache(maxsize=50_000)
def _signs(chunk: str) -> tuple[Sign, ...]:
    """Return what one word says for each language of its script. Code is English, and abbreviations say nothing."""
    bare = _ELIDED.sub("", unicodedata.normalize("NFKC", chunk).strip(_PUNCTUATION))
    word = bare.replace("İ", "i").lower()
    if _CODE.search(chunk):
        return (("LATIN", "english", _HINT),)
    letter = next(filter(str.isalpha, reversed(word)), "")
    if not letter or chunk.startswith("(c)"):
        return ()
    script = script_of(letter)
    if word.replace("'", "") in _ONLY_ENGLISH:
        return ((script, "english", _SURE),)
    is_word = word.replace("·", "").isalpha() and (bare.islower() or bare[1:].islower())
    if word.isascii() and not is_word:
        return ()
    weights = _weights(word, _tables()[script], is_name=not bare.islower())
    if script != "LATIN":
        weights = {language.name: _SCRIPT_ONLY for language in LANGUAGES if language.script == script} | weights
    return tuple((script, name, weight) for name, weight in weights.items())


@dataclass(slots=True)
class _Tables:
    """The languages of one script, by each of their signs."""

    words: dict[str, list[str]] = field(default_factory=dict)
    spellings: dict[str, list[str]] = field(default_factory=dict)
    endings: dict[str, list[str]] = field(default_factory=dict)


@cache
def _tables() -> dict[str, _Tables]:
    by_script: dict[str, _Tables] = defaultdict(_Tables)
    for language in LANGUAGES:
        tables = by_script[language.script]
        for table, signs in (
            (tables.words, language.function_words),
            (tables.spellings, language.spellings),
            (tables.endings, language.endings),
        ):
            for sign in signs.split():
                table.setdefault(sign, []).append(language.name)
    return by_script


def _weights(word: str, tables: _Tables, *, is_name: bool) -> dict[str, float]:
    """Return how much a word speaks for each language."""
    if word in _SHARED_WITH_ENGLISH and word in tables.words:  # such as "in"
        return dict.fromkeys(tables.words[word], _HINT - _FAINT) | {"english": _HINT}
    if word in tables.words:
        is_doubtful = word.isascii() and (len(word) <= 2 or word in _ALSO_ENGLISH)
        return dict.fromkeys(tables.words[word], _HINT if is_doubtful else _SURE)
    weights = {"english": _FAINT} if word.isascii() and _ENGLISH_SPELLING.search(word) else {}
    for start in range(max(len(word) - _LONGEST_ENDING, 2), len(word)):
        ending = word[start:]
        is_faint = ending in _ENGLISH_ENDINGS or (is_name and word.isascii() and len(ending) <= 2)
        for name in tables.endings.get(ending, ()):
            weights.setdefault(name, _FAINT if is_faint else _HINT)
    for name in {name for spelling, names in tables.spellings.items() if spelling in word for name in names}:
        weights[name] = weights.get(name, 0) + _HINT
    return weights
