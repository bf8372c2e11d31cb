/* MCAP's records: a byte for the kind, eight for the length, then as many. All is little-endian. */
#pragma once

#define HR_MCAP_MAGIC "\x89MCAP0\r\n"

enum {
    HR_MCAP_HEADER = 1,
    HR_MCAP_FOOTER,
    HR_MCAP_SCHEMA,
    HR_MCAP_CHANNEL,
    HR_MCAP_MESSAGE,
    HR_MCAP_CHUNK,
    HR_MCAP_MESSAGE_INDEX,
    HR_MCAP_CHUNK_INDEX,
    HR_MCAP_STATISTICS = 11,
    HR_MCAP_SUMMARY_OFFSET = 14,
    HR_MCAP_DATA_END,
};

enum {
    HR_MCAP_MAGIC_BYTES = 8,
    HR_MCAP_LEAD_BYTES = 9,     /* the kind and the length */
    HR_MCAP_MESSAGE_BYTES = 22, /* channel, sequence and two times, before the data */
    HR_MCAP_FOOTER_BYTES = 20,
};
