/* Partition edits and order books, as the state folder or another SM may give them. */
#include <assert.h>
#include <string.h>

#include "core/ha/store/kinds.h"
#include "test/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct policy *policy;
    if (!policy)
        policy = policy_from_flags(NULL, NULL);
    char *change = strndup((const char *)data, size);
    const struct order_book *read = book_from_edits_file(change), *parsed;
    const struct order_book *changed = book_with_partition_change(read, change);
    shared_unref(policy_with_book(policy, changed, NULL));

    char *text;
    FILE *out = open_memstream(&text, &size);
    book_print(out, changed);
    fclose(out);
    assert(book_parse(text, &parsed, NULL) == 0 && parsed->count == changed->count);
    shared_unref(parsed);
    if (book_parse(change, &parsed, NULL) == 0)
        shared_unref(parsed);
    shared_unref(changed);
    shared_unref(read);
    free(text);
    free(change);
    return 0;
}
