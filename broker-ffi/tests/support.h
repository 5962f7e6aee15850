#include <dialogbroker.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(holds)                                                                                    \
    do {                                                                                                 \
        if (!(holds)) {                                                                                  \
            fprintf(stderr, "%s:%d: %s (%s)\n", __FILE__, __LINE__, #holds, dialogbroker_last_error()); \
            exit(1);                                                                                     \
        }                                                                                                \
    } while (0)
#define OK(call) EXPECT((call) == DIALOGBROKER_OK)

static inline dialogbroker_slice text(const char *string) {
    return (dialogbroker_slice){string, strlen(string)};
}

static inline bool is(dialogbroker_slice slice, const char *string) {
    return slice.size == strlen(string) && !memcmp(slice.data, string, slice.size);
}
