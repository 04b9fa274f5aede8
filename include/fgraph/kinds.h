/* FGRAPH_KIND_(v) is a constant that says how to show `v`, or 0 if it cannot be
 * shown. FGRAPH_WORD_(v) is `v` in a form that fits a register.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0 */

#ifndef FGRAPH_KINDS_H
#define FGRAPH_KINDS_H

#define FGRAPH_BOOL_ 1
#define FGRAPH_I32_ 2
#define FGRAPH_U32_ 3
#define FGRAPH_I64_ 4
#define FGRAPH_U64_ 5
#define FGRAPH_F32_ 6
#define FGRAPH_F64_ 7
#define FGRAPH_POINTER_ 8
#define FGRAPH_C_STRING_ 9
#define FGRAPH_TEXT_ 10

#define FGRAPH_INLINE_ __attribute__((__always_inline__, __no_instrument_function__))

#ifndef __cplusplus

#define FGRAPH_ASSERT_ __extension__ _Static_assert

/* Narrow integers and bit-fields become ints, and arrays and functions pointers. */
#define FGRAPH_WORD_(v) (1 ? (v) : 0)

#define FGRAPH_KIND_(v) \
    (__extension__ _Generic((v), _Bool: FGRAPH_BOOL_, default: _Generic(FGRAPH_WORD_(v), \
        int: FGRAPH_I32_, \
        unsigned: FGRAPH_U32_, \
        long: FGRAPH_I64_, \
        long long: FGRAPH_I64_, \
        unsigned long: FGRAPH_U64_, \
        unsigned long long: FGRAPH_U64_, \
        float: FGRAPH_F32_, \
        double: FGRAPH_F64_, \
        char *: FGRAPH_C_STRING_, \
        const char *: FGRAPH_C_STRING_, \
        default: FGRAPH_IS_POINTER_(FGRAPH_WORD_(v)) ? FGRAPH_POINTER_ : 0)))

#define FGRAPH_IS_POINTER_(v) (__builtin_classify_type(v) == __builtin_classify_type((void *)0))

#else

#define FGRAPH_ASSERT_ static_assert
#define FGRAPH_KIND_(v) (decltype(::fgraph_detail::show(v))::kind)
#define FGRAPH_WORD_(v) (::fgraph_detail::show(v).word)

extern "C++" {
namespace fgraph_detail {

typedef unsigned long Word;

template <int Kind, typename T = Word> struct Shown {
    static constexpr int kind = Kind;
    T word;
};

/* Overloading promotes narrow integers, bit-fields and plain enums. */
FGRAPH_INLINE_ inline Shown<FGRAPH_BOOL_> show(bool v) { return {v}; }
FGRAPH_INLINE_ inline Shown<FGRAPH_I64_, long> show(int v) { return {v}; }
FGRAPH_INLINE_ inline Shown<FGRAPH_I64_, long> show(long v) { return {v}; }
FGRAPH_INLINE_ inline Shown<FGRAPH_I64_, long> show(long long v) { return {v}; }
FGRAPH_INLINE_ inline Shown<FGRAPH_U64_> show(unsigned v) { return {v}; }
FGRAPH_INLINE_ inline Shown<FGRAPH_U64_> show(unsigned long v) { return {v}; }
FGRAPH_INLINE_ inline Shown<FGRAPH_U64_> show(unsigned long long v) { return {v}; }
FGRAPH_INLINE_ inline Shown<FGRAPH_C_STRING_, const char *> show(const char *v) { return {v}; }
FGRAPH_INLINE_ inline Shown<FGRAPH_C_STRING_, const char *> show(char *v) { return {v}; }
FGRAPH_INLINE_ inline Shown<FGRAPH_POINTER_> show(decltype(nullptr)) { return {0}; }
#ifdef __SSE2__
FGRAPH_INLINE_ inline Shown<FGRAPH_F32_, float> show(float v) { return {v}; }
FGRAPH_INLINE_ inline Shown<FGRAPH_F64_, double> show(double v) { return {v}; }
#endif

template <typename T> FGRAPH_INLINE_ inline Shown<FGRAPH_POINTER_, T *> show(T *v) { return {v}; }

template <typename T, bool = __is_enum(T)> struct Enum {};
template <typename T> struct Enum<T, true> { typedef __underlying_type(T) Number; };

template <typename T, typename Number = typename Enum<T>::Number>
FGRAPH_INLINE_ inline auto show(T v) -> decltype(show(Number()))
{
    return show(static_cast<Number>(v));
}

/* std::string, std::string_view and their like. The length goes in the lowest byte. */
template <typename T, typename = typename T::traits_type>
FGRAPH_INLINE_ inline auto show(const T &v)
    -> decltype(void(static_cast<const char *>(v.data())), Shown<FGRAPH_TEXT_>())
{
    const Word size = v.size();
    return {reinterpret_cast<Word>(v.data()) << 8 | (size < 255 ? size : 255)};
}

Shown<0> show(...);

}
}

#endif
#endif
