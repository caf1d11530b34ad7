def by_keyword(memory, query):
    hits = memory.search(query, explain=True)["results"]
    return {hit["text"]: hit["why"] for hit in hits if hit["why"].get("keywords")}


def test_one_word_finds_its_forms_in_each_language_of_a_space(memory):
    texts = {
        "лодка": "Лодку вытащили на берег.",
        "Vertrag": "Der Mietvertrag endet im Mai.",
        "talo": "Asumme talossa.",
        "gata": "Las gatas duermen en el sofá.",
        "factura": "Ana paga facturas",
        "perro": "Ladran perros grandes",
        "9fe12ab": "We reverted 9fe12ab34c56d78e90f1a2b3c4d5e6f708192a3b.",
    }
    memory.remember([{"text": text} for text in texts.values()])

    for query, text in texts.items():
        assert list(by_keyword(memory, query)) == [text]


def test_a_word_counts_once_and_most_as_it_was_written(memory):
    memory.remember([{"text": "Лодка стоит у причала."}, {"text": "Лодку красил весной сосед."}])

    found = by_keyword(memory, "лодка")

    same, other = found["Лодка стоит у причала."], found["Лодку красил весной сосед."]
    assert same["coverage"] == other["coverage"]
    assert same["keywords"] > other["keywords"]
