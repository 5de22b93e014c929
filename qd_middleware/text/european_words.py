"""Word lists of the languages other than English."""

STOP_WORDS = {
    "german": """
        aber alle als also am an auch auf aus bei bin bis da damit dann das dass dem den denen der
        deren des dessen die dies diese diesem diesen dieser dieses doch dort du durch ein eine
        einem einen einer eines er es für gegen gibt hat hatte hatten haben hier ich ihr ihre ihrem
        ihren ihrer im in ins ist kann kein keine können man mehr mit muss nach nicht noch nur ob
        oder ohne sehr sein seine seinem seinen seiner seit sich sie sind so soll um und uns unter
        viel viele vom von vor wann war waren warum was welche welchem welchen welcher welches wem
        wen wenn wer werden wessen wie wir wird wo wurde wurden während würde zu zum zur zwischen
        über
    """,
    "spanish": """
        a al algo ante antes como con contra cual cuales cuando cuál cuáles cuándo cuánta cuántas
        cuánto cuántos cómo de del desde después donde durante dónde e el ella ellas ellos en entre
        era eran es esa ese eso esta estaba estas este esto estos está están fue fueron ha había han
        hasta hay la las le les lo los me mi muy más ni no nos o otra otro para pero por porque
        puede que quien quién quiénes qué se ser si sido sin sobre son su sus también tiene todo
        todos tras u un una unas uno unos y ya yo él
    """,
    "french": """
        a au aussi aux avant avec avoir c ce ces cet cette chez combien comme comment contre d dans
        de depuis des dont du elle elles en entre est et il ils j je l la le les leur leurs lui ma
        mais me mes mon n ne ni nos notre nous on ont ou où par pas pendant peut plus pour pourquoi
        qu quand que quel quelle quelles quels qui quoi s sa sans se ses si son sont sous sur tous
        tout très un une vers vos votre vous y à était été être
    """,
    "russian": """
        а без более бы был была были было быть в во вы где да для до его ее если есть еще же за и из
        или им их к как какая какие каким каких какого какое какой каком какую каков какова
        каковы кем ко когда кого
        который кто ли между мы на над не нет ни но о об он она они оно от перед по под после почему
        при про с сколько со так также то только у уже чего чем через что чтобы эта эти это этого
        этот я
    """,
    "italian": """
        a ai al alla alle anche che chi come con cosa da dal dalla degli dei del della delle di dove
        e ed era fra gli ha hanno i il in la le lo ma nel nella non o per perché più quale quando
        quanti se senza si sono su sul sulla tra un una uno è
    """,
    "portuguese": """
        a ao aos as com como da das de do dos e ela ele em entre era foi mais mas na nas no nos não
        o onde os ou para pela pelo por qual quando quantos que quem se sem ser seu sobre sua são um
        uma à é
    """,
    "dutch": """
        aan al als bij dan dat de deze die dit door een en er geen had heeft het hoe hoeveel ik in
        is je maar met naar niet of om onder ook op over te tot uit van voor waar wanneer was wat
        welke werd wie wordt ze zijn zonder
    """,
}

PREPOSITIONS = {
    "german": "an auf aus bei für gegen im in mit unter von vom zu zum zur über",
    "spanish": "a con contra de del en para por sobre",
    "french": "au aux avec contre dans de des du en pour sous sur à",
    "russian": "в для из к на от по под с со",
    "italian": "a con da del della di in per su",
    "portuguese": "com da de do em para por",
    "dutch": "aan in met op van voor",
}

NEGATING_WORDS = {
    "german": "keinem keinen keiner keines nie außer",
    "spanish": "ni nunca excepto salvo ningún ninguna",
    "french": "ni ne jamais sauf aucun aucune",
    "russian": "нет ни кроме никогда",
    "italian": "né mai tranne",
    "portuguese": "não nem nunca exceto",
    "dutch": "niet geen nooit behalve",
}

NEGATING_PREFIXES = {
    "german": "un nicht",
    "spanish": "in im des a",
    "french": "in im dé dés non",
    "russian": "не без бес",
    "italian": "in im dis s",
    "portuguese": "in im des",
    "dutch": "on",
}

# From two upwards. The word for one is also an article.
NUMBERS = {
    "german": "zwei drei vier fünf sechs sieben acht neun zehn elf zwölf",
    "spanish": "dos tres cuatro cinco seis siete ocho nueve diez once doce",
    "french": "deux trois quatre cinq six sept huit neuf dix onze douze",
    "russian": "два три четыре пять шесть семь восемь девять десять",
}
