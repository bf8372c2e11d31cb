#include "formats/elf_file.h"

#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

static bool is_cut_short(int file)
{
    ElfW(Ehdr) header;
    if (pread(file, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phentsize != sizeof(ElfW(Phdr)))
        return false;
    uint64_t size = (uint64_t)lseek(file, 0, SEEK_END);
    for (size_t i = 0; i < header.e_phnum; i++) {
        ElfW(Phdr) segment;
        off_t place = (off_t)(header.e_phoff + i * sizeof segment);
        if (pread(file, &segment, sizeof segment, place) != sizeof segment ||
            (segment.p_type == PT_LOAD && segment.p_offset + segment.p_filesz > size))
            return true;
    }
    return false;
}

hr_status hr_check_library_is_whole(const char *path, hr_error *error)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return HR_OK;
    bool is_short = is_cut_short(file);
    close(file);
    return is_short ? HR_FAIL(error, HR_BAD_USAGE, "it has been cut short; copy or build it again")
                    : HR_OK;
}
