#include "core/control/name_index.h"

#include <ctype.h>

#include "core/base/text.h"
#include "core/base/vector.h"

struct name_index {
    VECTOR(struct indexed_word) words; /* sorted, and each pair once */
    struct guid_table *runs;           /* by hash: the first index << 32 | the count */
};

/* The hash of the next run of letters and digits, or 0 at the end. */
static uint64_t next_word(const char **text)
{
    char word[DESCRIPTION_SIZE + 1] = "";
    while (**text && !isalnum((uint8_t)(*text)[0]))
        ++*text;
    for (size_t length = 0; isalnum((uint8_t)(*text)[0]); ++*text)
        if (length < DESCRIPTION_SIZE)
            word[length++] = (char)tolower(**text);
    return *word ? text_hash(word) : 0;
}

static int compare_words(const void *left, const void *right)
{
    const struct indexed_word *a = left, *b = right;
    return a->hash != b->hash ? COMPARE(a->hash, b->hash) : COMPARE(a->node->id, b->node->id);
}

struct name_index *name_index_new(const struct map *map)
{
    struct name_index *index = NEW(struct name_index);
    FOR_EACH_NODE(node, map) {
        const char *rest = node->description;
        for (uint64_t hash; (hash = next_word(&rest));)
            VECTOR_PUSH(&index->words, (struct indexed_word){hash, node});
    }
    VECTOR_SORT(&index->words, compare_words);
    size_t kept = 0;
    VECTOR_FOR_EACH(word, &index->words) {
        if (kept && compare_words(word, &index->words.items[kept - 1]) == 0)
            continue;
        uint64_t run = (uint64_t)kept << 32;
        guid_table_find(index->runs, word->hash, &run);
        guid_table_put(&index->runs, word->hash, run + 1);
        index->words.items[kept++] = *word;
    }
    index->words.count = kept;
    return index;
}

void name_index_free(struct name_index *index)
{
    if (!index)
        return;
    VECTOR_FREE(&index->words);
    shared_unref(index->runs);
    free(index);
}

struct name_candidates name_index_find(const struct name_index *index, const char *name)
{
    struct name_candidates rarest = {0};
    for (uint64_t hash, run; (hash = next_word(&name));) {
        if (!guid_table_find(index->runs, hash, &run))
            return (struct name_candidates){0};
        if (!rarest.count || (uint32_t)run < rarest.count)
            rarest = (struct name_candidates){index->words.items + (run >> 32), (uint32_t)run};
    }
    return rarest;
}
