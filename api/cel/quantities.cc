// api/cel/quantities.cc: Kubernetes' libraries of quantities ("1.5Gi") and semantic versions.
#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "api/cel/functions.h"
#include "api/cel/piece.h"

namespace keelson::cel {
namespace {

using Billionths = absl::int128;
constexpr std::int64_t billion = 1'000'000'000;

// About 10^28 units. The sum of two such quantities cannot overflow.
Billionths most_billionths() { return absl::Int128Max() / 16; }

bool scale(Billionths& amount, int factor) {
  if (amount > most_billionths() / factor) return false;
  amount *= factor;
  return true;
}

// What is finer than a billionth is rounded up, as in Kubernetes.
std::optional<Billionths> parse_quantity(std::string_view text) {
  static const RE2 form(
      R"(([-+]?)(\d*)(?:\.(\d*))?(?:([KMGTPE])i|([numkMGTPE])|[eE]([-+]?\d{1,4}))?)");
  std::string sign;
  std::string whole;
  std::string fraction;
  std::string binary;
  std::string decimal;
  std::string exponent;
  if (text.empty() ||
      !RE2::FullMatch(piece(text), form, &sign, &whole, &fraction, &binary, &decimal, &exponent)) {
    return std::nullopt;
  }
  Billionths amount = 0;
  for (const char digit : whole + fraction) {
    if (!scale(amount, 10)) return std::nullopt;
    amount += digit - '0';
  }
  for (std::size_t i = 0; !binary.empty() && i <= std::string_view("KMGTPE").find(binary); ++i) {
    if (!scale(amount, 1024)) return std::nullopt;
  }
  auto tens = 3 * static_cast<std::int64_t>(
                      std::string_view("num kMGTPE").find(decimal.empty() ? " " : decimal));
  tens += (exponent.empty() ? 0 : std::stoi(exponent)) - static_cast<std::int64_t>(fraction.size());
  for (; tens > 0 && amount > 0; --tens) {
    if (!scale(amount, 10)) return std::nullopt;
  }
  for (; tens < 0 && amount > 1; ++tens) amount = (amount + 9) / 10;
  return sign == "-" ? -amount : amount;
}

Value quantity(Billionths amount) {
  if (amount > most_billionths() || amount < -most_billionths()) return error("quantity overflow");
  return {Kind::quantity, nullptr, amount};
}

Billionths amount_of(const Value& value) {
  return value.kind == Kind::int64 ? Billionths(value.integer()) * billion
                                   : std::get<Billionths>(value.data);
}

Value to_quantity(Run& /*run*/, Args args) {
  if (const auto amount = parse_quantity(args[0].text())) return quantity(*amount);
  return error(
      "quantities must match the regular expression "
      "'^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'");
}

Value quantity_as_integer(Run& /*run*/, Args args) {
  const Billionths units = amount_of(args[0]) / billion;
  if (units * billion != amount_of(args[0]) || units > std::numeric_limits<std::int64_t>::max() ||
      units < std::numeric_limits<std::int64_t>::min()) {
    return error("cannot convert value to integer");
  }
  return integer(static_cast<std::int64_t>(units));
}

template <typename T>
int sign_of_difference(const T& a, const T& b) {
  return static_cast<int>(b < a) - static_cast<int>(a < b);
}

struct Version {
  std::array<std::int64_t, 3> numbers{};
  std::string prerelease;
};

// A lenient reading takes "v1.02" for "1.2.0".
std::optional<Version> parse_version(std::string_view text, bool lenient) {
  static const RE2 strict(
      fmt::format(R"(({0})\.({0})\.({0})(?:-({1}(?:\.{1})*))?(?:\+{2}(?:\.{2})*)?)",
                  R"(0|[1-9]\d*)", R"((?:0|[1-9]\d*|\d*[-A-Za-z][-0-9A-Za-z]*))", "[-0-9A-Za-z]+"));
  static const RE2 loose(R"(v?0*(\d+)(?:\.0*(\d+)(?:\.0*(\d+)(.*))?)?)");
  std::string plain(text);
  std::array<std::string, 4> parts;
  if (lenient &&
      RE2::FullMatch(piece(text), loose, parts.data(), &parts[1], &parts[2], &parts[3])) {
    plain = fmt::format("{}.{:0>1}.{:0>1}{}", parts[0], parts[1], parts[2], parts[3]);
  }
  Version version;
  auto& [major, minor, patch] = version.numbers;
  if (!RE2::FullMatch(plain, strict, &major, &minor, &patch, &version.prerelease))
    return std::nullopt;
  return version;
}

// A version is held as its text without the build, which has no bearing on order or equality.
Value to_version(Run& run, Args args) {
  const auto version = parse_version(args[0].text(), args.size() == 2 && args[1].truth());
  if (!version) return error("not a semantic version such as 1.2.3");
  return run.keep(fmt::format("{}{}{}", fmt::join(version->numbers, "."),
                              version->prerelease.empty() ? "" : "-", version->prerelease),
                  Kind::semver);
}

// Orders as versions do: a release after its prereleases, and numbers by value before words.
auto version_rank(const Value& value) {
  const Version version = *parse_version(value.text(), false);
  std::vector<std::pair<std::size_t, std::string>> identifiers;
  for (const auto word : absl::StrSplit(version.prerelease, '.')) {
    const bool is_number = std::ranges::all_of(word, absl::ascii_isdigit);
    identifiers.emplace_back(is_number ? word.size() : std::string::npos, std::string(word));
  }
  return std::tuple(version.numbers, version.prerelease.empty(), identifiers);
}

int compare_amounts(Args args) {
  if (args[0].kind == Kind::semver)
    return sign_of_difference(version_rank(args[0]), version_rank(args[1]));
  return sign_of_difference(amount_of(args[0]), amount_of(args[1]));
}

template <std::size_t Index>
Value version_number(Run& /*run*/, Args args) {
  return integer(parse_version(args[0].text(), false)->numbers[Index]);
}

}  // namespace

Definitions quantity_functions() {
  constexpr Implementation plus = [](Run&, Args a) {
    return quantity(amount_of(a[0]) + amount_of(a[1]));
  };
  constexpr Implementation minus = [](Run&, Args a) {
    return quantity(amount_of(a[0]) - amount_of(a[1]));
  };
  constexpr Implementation sign = [](Run&, Args a) {
    return integer(sign_of_difference(amount_of(a[0]), Billionths(0)));
  };
  constexpr Implementation is_version = [](Run& run, Args a) {
    return boolean(!to_version(run, a).failed());
  };
  Definitions definitions{
      {"quantity(string) Quantity", to_quantity},
      {"isQuantity(string) bool",
       [](Run& run, Args a) { return boolean(!to_quantity(run, a).failed()); }},
      {"sign(Quantity) int", sign},
      {"Quantity.sign() int", sign},
      {"Quantity.asInteger() int", quantity_as_integer},
      {"Quantity.isInteger() bool",
       [](Run& run, Args a) { return boolean(!quantity_as_integer(run, a).failed()); }},
      {"Quantity.asApproximateFloat() double",
       [](Run& run, Args a) { return real(to_json(run, a[0]).get<double>()); }},
      {"Quantity.add(Quantity) Quantity", plus},
      {"Quantity.add(int) Quantity", plus},
      {"Quantity.sub(Quantity) Quantity", minus},
      {"Quantity.sub(int) Quantity", minus},
      {"semver(string) Semver", to_version},
      {"semver(string, bool) Semver", to_version},
      {"isSemver(string) bool", is_version},
      {"isSemver(string, bool) bool", is_version},
      {"Semver.major() int", version_number<0>},
      {"Semver.minor() int", version_number<1>},
      {"Semver.patch() int", version_number<2>},
  };
  for (const char* kind : {"Quantity", "Semver"}) {
    definitions.push_back({fmt::format("{0}.compareTo({0}) int", kind),
                           [](Run&, Args a) { return integer(compare_amounts(a)); }});
    definitions.push_back({fmt::format("{0}.isLessThan({0}) bool", kind),
                           [](Run&, Args a) { return boolean(compare_amounts(a) < 0); }});
    definitions.push_back({fmt::format("{0}.isGreaterThan({0}) bool", kind),
                           [](Run&, Args a) { return boolean(compare_amounts(a) > 0); }});
  }
  return definitions;
}

}  // namespace keelson::cel
