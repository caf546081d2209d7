// api/cel/lists.cc: the functions of lists, maps and sets.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "api/cel/functions.h"

namespace keelson::cel {
namespace {

std::vector<Value> items_of(Run& run, const Value& list) {
  std::vector<Value> items;
  each_entry(run, list, [&](const Value&, const Value& item) {
    items.push_back(item);
    return true;
  });
  return items;
}

Value container_size(Run& /*run*/, Args args) {
  return integer(static_cast<std::int64_t>(size_of(args[0])));
}

bool list_holds(Run& run, const Value& list, const Value& wanted) {
  return !each_entry(run, list,
                     [&](const Value&, const Value& item) { return !equal(run, item, wanted); });
}

bool holds_all(Run& run, const Value& list, const Value& wanted) {
  return each_entry(run, wanted,
                    [&](const Value&, const Value& item) { return list_holds(run, list, item); });
}

Value intersects(Run& run, Args args) {
  return boolean(!each_entry(run, args[0], [&](const Value&, const Value& item) {
    return !list_holds(run, args[1], item);
  }));
}

template <bool Last>
Value position_in_list(Run& run, Args args) {
  Value position = integer(-1);
  each_entry(run, args[0], [&](const Value& index, const Value& item) {
    if (!equal(run, item, args[1])) return true;
    position = index;
    return Last;
  });
  return position;
}

// Whether any two of the values have an order. Charges for comparing each `rounds` times.
bool have_order(Run& run, Args values, std::size_t rounds = 1) {
  return std::ranges::all_of(values, [&](const Value& value) {
    const auto* text = std::get_if<std::string_view>(&value.data);
    if (text != nullptr && !run.charge_text(text->size() * rounds)) return false;
    return order(value, values[0]).value_or(std::partial_ordering::unordered) !=
           std::partial_ordering::unordered;
  });
}

bool comes_before(const Value& a, const Value& b) { return std::is_lt(*order(a, b)); }

Value is_sorted(Run& run, Args args) {
  const std::vector<Value> items = items_of(run, args[0]);
  return have_order(run, items) ? boolean(std::ranges::is_sorted(items, comes_before))
                                : no_overload();
}

template <bool Greatest>
Value extreme(Run& run, Args args) {
  const std::vector<Value> items = items_of(run, args[0]);
  if (items.empty())
    return error(Greatest ? "max called on empty list" : "min called on empty list");
  if (!have_order(run, items)) return no_overload();
  return Greatest ? std::ranges::max(items, comes_before) : std::ranges::min(items, comes_before);
}

template <Kind Zero, typename Number>
Value sum(Run& run, Args args) {
  std::optional<Value> total;
  each_entry(run, args[0], [&](const Value&, const Value& item) {
    total = total ? add(run, *total, item) : item;
    return !total->failed();
  });
  return total.value_or(Value{Zero, nullptr, Number()});
}

Value slice(Run& run, Args args) {
  const std::int64_t from = args[1].integer();
  const std::int64_t to = args[2].integer();
  if (from < 0 || from > to || std::cmp_greater(to, size_of(args[0]))) {
    return run.fail(
        fmt::format("cannot slice({}, {}), list is length {}", from, to, size_of(args[0])));
  }
  std::vector<Value> items;
  for (auto i = static_cast<std::size_t>(from); std::cmp_less(i, to) && run.charge(1); ++i) {
    items.push_back(item_at(run, args[0], i));
  }
  return run.keep(items, Kind::list);
}

void flatten_into(Run& run, const Value& list, std::int64_t depth, std::vector<Value>& items) {
  each_entry(run, list, [&](const Value&, const Value& item) {
    if (item.kind == Kind::list && depth > 0) {
      flatten_into(run, item, depth - 1, items);
    } else {
      items.push_back(item);
    }
    return true;
  });
}

Value flatten(Run& run, Args args) {
  const std::int64_t depth = args.size() == 2 ? args[1].integer() : 1;
  if (depth < 0) return error("level must be non-negative");
  std::vector<Value> items;
  flatten_into(run, args[0], depth, items);
  return run.keep(items, Kind::list);
}

Value distinct(Run& run, Args args) {
  std::vector<Value> items;
  each_entry(run, args[0], [&](const Value&, const Value& item) {
    if (!list_holds(run, {Kind::list, nullptr, Items{items.data(), items.size()}}, item)) {
      items.push_back(item);
    }
    return true;
  });
  return run.keep(items, Kind::list);
}

Value reversed(Run& run, Args args) {
  std::vector<Value> items = items_of(run, args[0]);
  std::ranges::reverse(items);
  return run.keep(items, Kind::list);
}

Value sorted(Run& run, Args args) {
  std::vector<Value> pairs;
  for (const Value& item : items_of(run, args[0])) pairs.insert(pairs.end(), 2, item);
  return sorted_pairs(run, pairs);
}

Value counting(Run& run, Args args) {
  std::vector<Value> items;
  for (std::int64_t i = 0; i < args[0].integer() && run.charge(1); ++i) items.push_back(integer(i));
  return run.keep(items, Kind::list);
}

template <bool Last>
Value end_item(Run& run, Args args) {
  const std::size_t size = size_of(args[0]);
  return size == 0 ? nothing() : run.something(item_at(run, args[0], Last ? size - 1 : 0));
}

Value unwrapped(Run& run, Args args) {
  std::vector<Value> items;
  const bool all_optional = each_entry(run, args[0], [&](const Value&, const Value& item) {
    if (item.kind == Kind::optional && item.held() != nullptr) items.push_back(*item.held());
    return item.kind == Kind::optional;
  });
  return all_optional ? run.keep(items, Kind::list) : no_overload();
}

}  // namespace

Value sorted_pairs(Run& run, Args pairs) {
  std::vector<Value> keys;
  std::vector<const Value*> ranking;
  for (std::size_t i = 0; i < pairs.size(); i += 2) {
    keys.push_back(pairs[i + 1]);
    ranking.push_back(&pairs[i]);
  }
  const auto rounds = static_cast<std::size_t>(std::bit_width(keys.size()));
  if (!run.charge(keys.size() * rounds) || !have_order(run, keys, rounds)) {
    return error("list elements must be comparable");
  }
  std::ranges::sort(ranking, [](const Value* a, const Value* b) {
    return comes_before(a[1], b[1]) || (!comes_before(b[1], a[1]) && a < b);
  });
  std::vector<Value> items;
  items.reserve(ranking.size());
  for (const Value* pair : ranking) items.push_back(*pair);
  return run.keep(items, Kind::list);
}

Definitions list_functions() {
  return {
      {"size(list<dyn>) int", container_size},
      {"list<dyn>.size() int", container_size},
      {"size(map<dyn, dyn>) int", container_size},
      {"map<dyn, dyn>.size() int", container_size},
      {"@in(A, list<A>) bool",
       [](Run& run, Args a) { return boolean(list_holds(run, a[1], a[0])); }},
      {"@in(A, map<A, B>) bool",
       [](Run& run, Args a) { return boolean(look_up(run, a[1], a[0]).has_value()); }},
      {"list<A>.indexOf(A) int", position_in_list<false>},
      {"list<A>.lastIndexOf(A) int", position_in_list<true>},
      {"list<A>.isSorted() bool", is_sorted},
      {"list<A>.min() A", extreme<false>},
      {"list<A>.max() A", extreme<true>},
      {"list<int>.sum() int", sum<Kind::int64, std::int64_t>},
      {"list<uint>.sum() uint", sum<Kind::uint64, std::uint64_t>},
      {"list<double>.sum() double", sum<Kind::real, double>},
      {"list<duration>.sum() duration", sum<Kind::duration, std::int64_t>},
      {"list<A>.slice(int, int) list<A>", slice},
      {"list<list<A>>.flatten() list<A>", flatten},
      {"list<dyn>.flatten(int) list<dyn>", flatten},
      {"list<A>.distinct() list<A>", distinct},
      {"list<A>.reverse() list<A>", reversed},
      {"list<A>.sort() list<A>", sorted},
      {"list<A>.first() optional<A>", end_item<false>},
      {"list<A>.last() optional<A>", end_item<true>},
      {"list<optional<A>>.unwrapOpt() list<A>", unwrapped},
      {"optional:unwrap(list<optional<A>>) list<A>", unwrapped},
      {"lists:range(int) list<int>", counting},
      {"sets:contains(list<A>, list<A>) bool",
       [](Run& run, Args a) { return boolean(holds_all(run, a[0], a[1])); }},
      {"sets:equivalent(list<A>, list<A>) bool",
       [](Run& run, Args a) {
         return boolean(holds_all(run, a[0], a[1]) && holds_all(run, a[1], a[0]));
       }},
      {"sets:intersects(list<A>, list<A>) bool", intersects},
  };
}

}  // namespace keelson::cel
