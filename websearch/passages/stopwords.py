"""Stop words.

STOP_WORDS applies to all languages, so it omits words that are content words in another language: German "die" and
"war", French "car" and "son", Italian "come".
"""

ENGLISH = """
    a about after all also am an and any are as at be because been before being between both but by can could did do
    does doing during each either for from had has have having he her here hers herself him himself his how i if in
    into is it its itself just many me might more most much must my neither no nor not of on onto or other our ours
    shall she should so some such than that the their theirs them themselves then there these they this those through
    to too until upon very was we were what when where whether which while who whom whose why will with within would
    you your yours
"""
GERMAN = """
    aber als an auch auf aus bei beim bis das dass dem den der des diese diesem diesen dieser dieses durch ein eine
    einem einen einer eines er es für gibt haben hatte ich ihr ihre im in ist kann kein keine mit nach nicht noch oder
    sein seine sich sie sind um und viele vom von vor wann waren warum welche welchem welchen welcher welches wenn wer
    werden wie wir wird wo wurde wurden zu zum zur über
"""
FRENCH = """
    à au aux avec ce ces cette combien dans de des du elle elles en est et été était il ils je la le les leur mais ne
    nous ont ou où pas pourquoi quand que quel quelle quelles quels qui quoi sa se ses sont sur un une vous
"""
SPANISH = """
    a al como con cual cuando cuál cuáles cuándo cuántas cuánto cuántos cómo de del donde dónde el ella en entre es
    esta este está fue fueron ha la las lo los más no para pero por porque que quien quién qué se su sus un una y él
"""
ITALIAN = """
    a alla anche che chi con da dal dei del della delle di e gli il in la le nel nella non per perché quale quali
    quando questo sono un una è
"""
PORTUGUESE = """
    a ao as com da das de do dos e em foi na nas no nos não o onde os para pela pelo por quais qual que quem se seu
    sua são um uma às é
"""
DUTCH = """
    aan bij dat de deze dit een en het hoe ik in is maar naar niet om ook te uit voor waar waarom wanneer wat welke
    wordt zijn
"""
NORDIC = """
    att av det en er ett från för hur hva hvad hvem hvor hvordan i ikke inte och og på som til vad är
"""
POLISH = "czy dla gdzie jak jaki kiedy kto który nie od oraz po przez się są w z że"
TURKISH = "bir bu hangi için ile kaç kimdir nasıl neden nedir nerede ve veya"
RUSSIAN = """
    а без бы был была были было в во где для до его ее её если же за и из или их к как какая какие каким какого какое
    каков какова какой каком когда которые который кто ли на не но о об он она они от по почему при с сколько со так у
    чем что это
"""
ARABIC = "إلى التي الذي أن أو أي أين على عن في كان كانت كم كيف لماذا ما ماذا متى مع من هذا هذه هل هو هي"

STOP_WORDS_BY_LANGUAGE = {
    "English": ENGLISH.split(),
    "German": GERMAN.split(),
    "French": FRENCH.split(),
    "Spanish": SPANISH.split(),
    "Italian": ITALIAN.split(),
    "Portuguese": PORTUGUESE.split(),
    "Dutch": DUTCH.split(),
    "Nordic": NORDIC.split(),
    "Polish": POLISH.split(),
    "Turkish": TURKISH.split(),
    "Russian": RUSSIAN.split(),
    "Arabic": ARABIC.split(),
}
STOP_WORDS = frozenset(word for words in STOP_WORDS_BY_LANGUAGE.values() for word in words)
