/* For C++ files that compare Harrow's declarations of a library with the library's own header. */
#pragma once

/* The type that the header has where Harrow has T. */
template <typename T>
struct theirs {
    using type = T;
};
template <typename T>
struct theirs<T *> {
    using type = typename theirs<T>::type *;
};
template <typename Result, typename... Parameters>
struct theirs<Result(Parameters...)> {
    using type = typename theirs<Result>::type(typename theirs<Parameters>::type...);
};
#define STANDS_FOR(ours, real)                                                                     \
    static_assert(sizeof(ours) == sizeof(real));                                                   \
    template <>                                                                                    \
    struct theirs<ours> {                                                                          \
        using type = real;                                                                         \
    }
