/* Compiles only if Harrow's declarations agree with NCCL's own header. */
#include "kernels/device/nccl_api.cuh"

#include <nccl.h>
#include <stddef.h>
#include <type_traits>

#include "tests/support/declarations.h"

STANDS_FOR(nccl::result, ncclResult_t);
STANDS_FOR(nccl::data_type, ncclDataType_t);
STANDS_FOR(nccl::unique_id, ncclUniqueId);
STANDS_FOR(nccl::communicator *, ncclComm_t);
STANDS_FOR(nccl::config *, ncclConfig_t *);

#define DECLARES(ours, real) static_assert(std::is_same_v<theirs<nccl::ours>::type, decltype(real)>)
DECLARES(get_unique_id, ncclGetUniqueId);
DECLARES(init_rank_config, ncclCommInitRankConfig);
DECLARES(get_async_error, ncclCommGetAsyncError);
DECLARES(abort, ncclCommAbort);
DECLARES(group_edge, ncclGroupStart);
DECLARES(group_edge, ncclGroupEnd);
DECLARES(send, ncclSend);
DECLARES(receive, ncclRecv);
DECLARES(get_error_string, ncclGetErrorString);
DECLARES(get_last_error, ncclGetLastError);

#define EQUALS(ours, real) static_assert((int)nccl::ours == (int)(real))
EQUALS(SUCCESS, ncclSuccess);
EQUALS(SYSTEM_ERROR, ncclSystemError);
EQUALS(IN_PROGRESS, ncclInProgress);
EQUALS(INT8, ncclInt8);
EQUALS(UINT8, ncclUint8);
EQUALS(INT32, ncclInt32);
EQUALS(UINT32, ncclUint32);
EQUALS(INT64, ncclInt64);
EQUALS(UINT64, ncclUint64);
EQUALS(FLOAT16, ncclFloat16);
EQUALS(FLOAT32, ncclFloat32);
EQUALS(FLOAT64, ncclFloat64);

constexpr ncclConfig_t real_config = NCCL_CONFIG_INITIALIZER;
static_assert(nccl::config().magic == real_config.magic);
static_assert(nccl::config().version == NCCL_VERSION(2, 14, 0));
static_assert(nccl::config().padding == NCCL_CONFIG_UNDEF_INT);
static_assert(offsetof(nccl::config, magic) == offsetof(ncclConfig_t, magic));
static_assert(offsetof(nccl::config, version) == offsetof(ncclConfig_t, version));
static_assert(offsetof(nccl::config, blocking) == offsetof(ncclConfig_t, blocking));
