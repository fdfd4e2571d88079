/* From a ledger to a file, and names from ELF files that may be damaged. */
#include "base/system.h"
#include "profile/builder.h"
#include "profile/names.h"
#include "profile/pprof_stream.h"
#include "profile/profile.pb-c.h"
#include "profile/symbols.h"
#include "sample_ledger.h"
#include "unit.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>
#include <zlib.h>

static Pprof__Profile *decode(ProtobufCBinaryData file) {
    static uint8_t packed[1 << 20];
    z_stream stream = {.next_in = file.data,
                       .avail_in = (unsigned)file.len,
                       .next_out = packed,
                       .avail_out = sizeof packed};
    assert_int_equal(inflateInit2(&stream, 16 + MAX_WBITS), Z_OK);
    assert_int_equal(inflate(&stream, Z_FINISH), Z_STREAM_END);
    inflateEnd(&stream);
    return pprof__profile__unpack(NULL, stream.total_out, packed);
}

TEST(a_ledger_comes_through_whole_and_the_arena_goes_back) {
    struct ledger *ledger = new_ledger(UINT64_C(1) << 30);
    for (uint32_t i = 1; i <= 3000; i++) {
        ledger_add_block(ledger, &(struct ledger_block){i, i, 0, site_of(ledger, i, 4), 1});
    }
    uint64_t mapped = system_mapped_bytes();
    struct arena arena = {0};
    struct snapshot snapshot;
    assert_int_equal(snapshot_take(&snapshot, ledger, 0, &arena), 0);
    const struct names_view view = {"", NULL};
    assert_int_equal(names_resolve(&snapshot, &view), 2);
    struct profile_sink *stream = pprof_stream_begin((ProtobufCBinaryData){0}, &arena);
    assert_true(
        builder_build(&snapshot, &view, &(struct profile_facts){.reason = DUMP_API}, stream));
    Pprof__Profile *profile = decode(pprof_stream_end(stream));
    arena_release(&arena);
    assert_int_equal(system_mapped_bytes(), mapped);

    assert_int_equal(profile->n_sample, 6000);
    for (size_t i = 0; i < profile->n_sample; i++) {
        const Pprof__Sample *sample = profile->sample[i];
        uint64_t stack = profile->location[sample->location_id[0] - 1]->address - 0x10000000;
        assert_int_equal(sample->value[3] + sample->value[7], stack);
        assert_int_equal(sample->n_location_id, 1 + stack % 12);
    }
    pprof__profile__free_unpacked(profile, NULL);
    ledger_destroy(ledger);
}

TEST(sorting_orders_any_number_of_queries) {
    uint64_t random = 1;
    for (size_t count = 0; count < 70; count++) {
        struct symbol_query queries[70];
        uint64_t sum = 0;
        for (size_t i = 0; i < count; i++) {
            sum += queries[i].address = hash_next_random(&random) % 50;
        }
        symbols_sort(queries, count);
        for (size_t i = 0; i < count; i++) {
            assert_true(i == 0 || queries[i - 1].address <= queries[i].address);
            sum -= queries[i].address;
        }
        assert_int_equal(sum, 0);
    }
}

static bool finds_own_name(const char *path) {
    Dl_info about;
    dladdr((void *)finds_own_name, &about);
    const char *name = NULL;
    uint32_t folded_with = 0;
    struct symbol_query query = {(uintptr_t)finds_own_name + 1 - (uintptr_t)about.dli_fbase, &name,
                                 &folded_with};
    struct arena arena = {0};
    struct elf_file file;
    bool read_failed = false;
    if (elf_file_open(&file, path, &arena, &read_failed) == 0) {
        assert_false(elf_file_matches(&file, &(struct module){.first_seen = UINT64_MAX}));
        elf_file_named_section(&file, ".gnu_debuglink");
        symbols_look_up(&file, SHT_SYMTAB, &query, 1);
        elf_file_close(&file);
    }
    bool found = name && strcmp(name, "finds_own_name") == 0;
    arena_release(&arena);
    return found;
}

TEST(damaged_elf_headers_do_no_harm) {
    int original = open("/proc/self/exe", O_RDONLY);
    int copy = open("copy", O_RDWR | O_CREAT | O_TRUNC, 0600);
    assert_true(sendfile(copy, original, NULL, 1 << 30) > 0);
    assert_true(finds_own_name("copy"));
    Elf64_Ehdr header;
    assert_int_equal(pread(original, &header, sizeof header, 0), sizeof header);

    size_t sections_size = header.e_shnum * sizeof(Elf64_Shdr);
    size_t broken = 0;
    for (size_t i = 0; i < sizeof header + sections_size; i++) {
        off_t at = (off_t)(i < sizeof header ? i : header.e_shoff + i - sizeof header);
        uint8_t byte;
        assert_int_equal(pread(original, &byte, 1, at), 1);
        assert_int_equal(pwrite(copy, &(uint8_t){(uint8_t)~byte}, 1, at), 1);
        broken += !finds_own_name("copy");
        assert_int_equal(pwrite(copy, &byte, 1, at), 1);
    }
    assert_in_range(broken, 20, 200);
    close(copy);
    close(original);
    unlink("copy");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_ledger_comes_through_whole_and_the_arena_goes_back),
        cmocka_unit_test(sorting_orders_any_number_of_queries),
        cmocka_unit_test(damaged_elf_headers_do_no_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
