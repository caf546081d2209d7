// api/cel/operators.cc: arithmetic, comparisons and optionals. Integers never wrap around.
#include <array>
#include <functional>
#include <limits>
#include <string>

#include "api/cel/functions.h"

namespace keelson::cel {
namespace {

Value overflowed(Kind kind) {
  return error(kind == Kind::uint64 ? "unsigned integer overflow" : "integer overflow");
}

absl::int128 wide(const Value& number) {
  return number.kind == Kind::uint64 ? absl::int128(number.natural())
                                     : absl::int128(number.integer());
}

Value narrow(Kind kind, absl::int128 number) {
  if (kind == Kind::uint64) {
    if (number < 0 || number > std::numeric_limits<std::uint64_t>::max()) return overflowed(kind);
    return natural(static_cast<std::uint64_t>(number));
  }
  if (number < std::numeric_limits<std::int64_t>::min() ||
      number > std::numeric_limits<std::int64_t>::max()) {
    return overflowed(kind);
  }
  return {kind, nullptr, static_cast<std::int64_t>(number)};
}

// For two reals, or two integers or durations, whose exact result fits in 128 bits.
template <typename Operation>
Value arithmetic(Run& /*run*/, Args args) {
  if (args[0].kind == Kind::real) return real(Operation()(args[0].real(), args[1].real()));
  return narrow(args[0].kind, Operation()(wide(args[0]), wide(args[1])));
}

Value multiply_naturals(Run& /*run*/, Args args) {
  const absl::uint128 product = absl::uint128(args[0].natural()) * args[1].natural();
  return absl::Uint128High64(product) == 0 ? natural(absl::Uint128Low64(product))
                                           : overflowed(Kind::uint64);
}

Value divide_integers(Run& run, Args args) {
  return wide(args[1]) == 0 ? error("division by zero") : arithmetic<std::divides<>>(run, args);
}

Value remainder_of(Run& /*run*/, Args args) {
  if (wide(args[1]) == 0) return error("modulus by zero");
  return narrow(args[0].kind, wide(args[0]) % wide(args[1]));
}

Value join_texts(Run& run, Args args) {
  return run.keep(std::string(args[0].text()).append(args[1].text()), args[0].kind);
}

template <bool (*Holds)(std::partial_ordering)>
Value compared(Run& /*run*/, Args args) {
  const auto ordering = order(args[0], args[1]);
  if (ordering == std::partial_ordering::unordered) return error("NaN values cannot be ordered");
  return ordering ? boolean(Holds(*ordering)) : no_overload();
}

bool is_less(std::partial_ordering ordering) { return std::is_lt(ordering); }
bool is_at_most(std::partial_ordering ordering) { return std::is_lteq(ordering); }
bool is_greater(std::partial_ordering ordering) { return std::is_gt(ordering); }
bool is_at_least(std::partial_ordering ordering) { return std::is_gteq(ordering); }

void add_comparisons(Definitions& definitions) {
  const std::array<Definition, 4> comparisons{{{"_<_", compared<is_less>},
                                               {"_<=_", compared<is_at_most>},
                                               {"_>_", compared<is_greater>},
                                               {"_>=_", compared<is_at_least>}}};
  for (const Definition& comparison : comparisons) {
    const auto define = [&](const char* left, const char* right) {
      definitions.push_back(
          {comparison.signature + '(' + left + ", " + right + ") bool", comparison.implementation});
    };
    for (const char* left : {"int", "uint", "double"}) {
      for (const char* right : {"int", "uint", "double"}) define(left, right);
    }
    for (const char* kind : {"string", "bytes", "bool", "duration", "timestamp"})
      define(kind, kind);
  }
}

bool is_zero(Run& run, const Value& value) {
  if (value.kind == Kind::list || value.kind == Kind::map || value.kind == Kind::object) {
    return size_of(value) == 0;
  }
  if (value.kind == Kind::string || value.kind == Kind::bytes) return value.text().empty();
  return value.kind == Kind::null || value.is(false) || equal(run, value, integer(0)) ||
         equal(run, value, duration(0));
}

}  // namespace

Value add(Run& run, const Value& a, const Value& b) {
  const bool summable = a.kind == Kind::int64 || a.kind == Kind::uint64 || a.kind == Kind::real ||
                        a.kind == Kind::duration;
  if (!summable || a.kind != b.kind) return a.failed() ? a : no_overload();
  return arithmetic<std::plus<>>(run, std::array{a, b});
}

Definitions operator_functions() {
  Definitions definitions{
      {"!_(bool) bool", [](Run&, Args a) { return boolean(!a[0].truth()); }},
      {"-_(int) int", [](Run&, Args a) { return narrow(Kind::int64, -wide(a[0])); }},
      {"-_(double) double", [](Run&, Args a) { return real(-a[0].real()); }},
      {"_==_(A, A) bool", [](Run& run, Args a) { return boolean(equal(run, a[0], a[1])); }},
      {"_!=_(A, A) bool", [](Run& run, Args a) { return boolean(!equal(run, a[0], a[1])); }},
      {"_+_(int, int) int", arithmetic<std::plus<>>},
      {"_+_(uint, uint) uint", arithmetic<std::plus<>>},
      {"_+_(double, double) double", arithmetic<std::plus<>>},
      {"_+_(duration, duration) duration", arithmetic<std::plus<>>},
      {"_+_(string, string) string", join_texts},
      {"_+_(bytes, bytes) bytes", join_texts},
      {"_+_(list<A>, list<A>) list<A>",
       [](Run& run, Args a) { return concatenate(run, a[0], a[1]); }},
      {"_-_(int, int) int", arithmetic<std::minus<>>},
      {"_-_(uint, uint) uint", arithmetic<std::minus<>>},
      {"_-_(double, double) double", arithmetic<std::minus<>>},
      {"_-_(duration, duration) duration", arithmetic<std::minus<>>},
      {"_*_(int, int) int", arithmetic<std::multiplies<>>},
      {"_*_(uint, uint) uint", multiply_naturals},
      {"_*_(double, double) double", arithmetic<std::multiplies<>>},
      {"_/_(int, int) int", divide_integers},
      {"_/_(uint, uint) uint", divide_integers},
      {"_/_(double, double) double", arithmetic<std::divides<>>},
      {"_%_(int, int) int", remainder_of},
      {"_%_(uint, uint) uint", remainder_of},

      {"optional:none() optional<dyn>", [](Run&, Args) { return nothing(); }},
      {"optional:of(A) optional<A>", [](Run& run, Args a) { return run.something(a[0]); }},
      {"optional:ofNonZeroValue(A) optional<A>",
       [](Run& run, Args a) { return is_zero(run, a[0]) ? nothing() : run.something(a[0]); }},
      {"optional<A>.hasValue() bool", [](Run&, Args a) { return boolean(a[0].held() != nullptr); }},
      {"optional<A>.value() A",
       [](Run&, Args a) {
         return a[0].held() != nullptr ? *a[0].held() : error("optional.none() dereference");
       }},
  };
  add_comparisons(definitions);
  return definitions;
}

}  // namespace keelson::cel
