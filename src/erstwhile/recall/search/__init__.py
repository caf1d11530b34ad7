"""Search, in five steps: parse and embed (`query`), `rank`, `load` and `present`.

`app/tools/search.py` calls them in order. `scoring`, `features` and `keywords` are the arithmetic behind `rank`,
and `fold` holds the rules by which `load` puts the old under the current. For coding sessions, `rank` also uses
`turns`, `commands` and `paths`, and `load` uses `sequels`. `concise` chooses the hits that `present` gives a model.
`overturns` puts a message's update before it, by asking `sentence_judge` about the messages' `key_sentences`.
"""
