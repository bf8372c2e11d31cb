/* The part of NCCL's interface that Harrow uses, as it has stood since 2.14. Declaring it here lets
 * a build made without NCCL use it wherever it is installed. A test compares it with nccl.h. */
#pragma once

#include <cuda_runtime.h>
#include <limits.h>
#include <stddef.h>

namespace nccl
{

enum result : int {
    SUCCESS = 0,
    SYSTEM_ERROR = 2,
    IN_PROGRESS = 7,
};

enum data_type : int { INT8, UINT8, INT32, UINT32, INT64, UINT64, FLOAT16, FLOAT32, FLOAT64 };

struct communicator;

struct unique_id {
    char bytes[128];
};

/* Later releases take their further settings' defaults when they see this size and version. */
struct config {
    size_t size = sizeof(config);
    unsigned magic = 0xcafebeef;
    unsigned version = 21400;
    int blocking = 1;
    int padding = INT_MIN; /* "undefined", where later releases have a setting */
};

using get_unique_id = result(unique_id *id);
using init_rank_config = result(communicator **made, int members, unique_id id, int member,
                                config *settings);
using get_async_error = result(communicator *comm, result *state);
using abort = result(communicator *comm);
using group_edge = result();
using send = result(const void *data, size_t count, data_type type, int peer, communicator *comm,
                    cudaStream_t stream);
using receive = result(void *data, size_t count, data_type type, int peer, communicator *comm,
                       cudaStream_t stream);
using get_error_string = const char *(result code);
using get_last_error = const char *(communicator *comm);

} // namespace nccl
