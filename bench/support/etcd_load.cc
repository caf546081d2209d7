// Messages are written and read in place with protozero, which costs a fraction of what generated
// classes do. That matters, because the load shares its cores with the server.
#include "bench/support/etcd_load.h"

#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <random>
#include <utility>
#include <vector>

#include "api/net/grpc_framing.h"

namespace keelson::bench {
namespace {

using protozero::pbf_reader;
using protozero::pbf_writer;

// Field numbers, from api/proto.
namespace field {
constexpr int header = 1, header_revision = 3;
constexpr int key = 1, put_value = 2, range_end = 2, range_limit = 3;
constexpr int range_entries = 2, range_count = 4, entry_value = 5;
constexpr int txn_compare = 1, txn_success = 2, txn_failure = 3, txn_succeeded = 2;
constexpr int compare_target = 2, compare_key = 3, compare_mod_revision = 6;
constexpr int op_range = 1, op_put = 2;
constexpr int erased = 2, grant_ttl = 1, granted_ttl = 3;
}  // namespace field

constexpr int compare_target_mod = 2;
constexpr std::size_t value_pool_bytes = std::size_t{16} << 20U;
constexpr std::int64_t large_prime = 2'654'435'761;

const std::string& value_pool() {
  static const std::string pool = [] {
    std::vector<std::uint64_t> words(2 * value_pool_bytes / sizeof(std::uint64_t));
    std::ranges::generate(words, std::mt19937_64());
    return std::string(reinterpret_cast<const char*>(words.data()), 2 * value_pool_bytes);
  }();
  return pool;
}

std::string_view text_of(pbf_reader& message) {
  const auto view = message.get_view();
  return {view.data(), view.size()};
}

// Makes `load` a gRPC load, from a writer of requests and a reader of replies.
template <typename Write, typename Check>
Load grpc_load(Load load, const char* method, Write write, Check check) {
  (void)value_pool();
  load.make = [method, write, message = std::string()](Turn turn, LoadRequest& request) mutable {
    if (request.target.empty()) {
      request = {"POST", method, {{"content-type", "application/grpc"}, {"te", "trailers"}}};
    }
    message.clear();
    write(turn, pbf_writer(message));
    request.body.clear();
    net::GrpcWriter(request.body).write(message);
  };
  load.check = [check](Turn turn, const LoadReply& reply) {
    std::string_view body = reply.body;
    net::GrpcDecoder decoder(body.size());
    const auto message = decoder.next(body);
    return reply.status == 200 && reply.grpc_status == "0" && message && body.empty() &&
           check(turn, pbf_reader(message->data(), message->size()));
  };
  return load;
}

void write_put(pbf_writer put, std::string_view key, std::string_view value) {
  put.add_bytes(field::key, key.data(), key.size());
  put.add_bytes(field::put_value, value.data(), value.size());
}

// The same for the JSON gateway, whose reply must hold the text that `expected` gives.
template <typename Write, typename Expect>
Load json_load(Load load, const char* path, Write write, Expect expected) {
  (void)value_pool();
  load.make = [path, write](Turn turn, LoadRequest& request) {
    if (request.target.empty()) request = {"POST", path, {{"content-type", "application/json"}}};
    request.body = write(turn);
  };
  load.check = [expected](Turn turn, const LoadReply& reply) {
    return reply.status == 200 && reply.body.find(expected(turn)) != std::string::npos;
  };
  return load;
}

std::string base64_of(std::string_view bytes) {
  return absl::Base64Escape({bytes.data(), bytes.size()});
}

// The newest revision that each slot has written.
class Revisions {
 public:
  explicit Revisions(const Load& load)
      : last_(std::make_shared<std::vector<std::int64_t>>(load.in_flight)) {}

  [[nodiscard]] std::int64_t last(Turn turn) const { return (*last_)[turn.slot]; }
  // False unless the reply's revision is newer.
  [[nodiscard]] bool advance(Turn turn, pbf_reader reply) const {
    if (!reply.next(field::header)) return false;
    pbf_reader header = reply.get_message();
    if (!header.next(field::header_revision)) return false;
    const std::int64_t revision = header.get_int64();
    return revision > std::exchange((*last_)[turn.slot], revision);
  }

 private:
  std::shared_ptr<std::vector<std::int64_t>> last_;
};

// Whether a range's reply holds exactly `entries` keys from `first` on, and counts `count`.
bool holds_keys(pbf_reader reply, const Keys& keys, std::int64_t first, std::int64_t entries,
                std::int64_t count) {
  std::int64_t next = first;
  for (pbf_reader rest = reply; rest.next(field::range_entries); ++next) {
    pbf_reader entry = rest.get_message();
    if (!entry.next(field::key) || text_of(entry) != keys.key(next)) return false;
    if (!entry.next(field::entry_value) || text_of(entry) != keys.value(next)) return false;
  }
  return next - first == entries && reply.next(field::range_count) && reply.get_int64() == count;
}

}  // namespace

std::string Keys::key(std::int64_t number) const { return fmt::format("{}{:010}", prefix, number); }

std::string Keys::end() const { return prefix.substr(0, prefix.size() - 1) + "0"; }

std::string_view Keys::value(std::int64_t number) const {
  const auto start = static_cast<std::size_t>(number * large_prime) % value_pool_bytes;
  return std::string_view(value_pool()).substr(start, value_bytes);
}

std::int64_t Keys::scattered(std::int64_t step) const { return step % count * large_prime % count; }

Load put_load(Load load, const Keys& keys) {
  const Revisions revisions(load);
  return grpc_load(
      std::move(load), "/etcdserverpb.KV/Put",
      [keys](Turn turn, pbf_writer put) {
        const std::int64_t number = keys.scattered(turn.index);
        write_put(std::move(put), keys.key(number), keys.value(number));
      },
      [revisions](Turn turn, pbf_reader reply) { return revisions.advance(turn, reply); });
}

Load swap_load(Load load, const Keys& keys) {
  const Revisions revisions(load);
  return grpc_load(
      std::move(load), "/etcdserverpb.KV/Txn",
      [keys, revisions](Turn turn, pbf_writer txn) {
        const std::string key = keys.key(static_cast<std::int64_t>(turn.slot));
        {
          pbf_writer compare(txn, field::txn_compare);
          compare.add_enum(field::compare_target, compare_target_mod);
          compare.add_bytes(field::compare_key, key);
          compare.add_int64(field::compare_mod_revision, revisions.last(turn));
        }
        {
          pbf_writer success(txn, field::txn_success);
          write_put(pbf_writer(success, field::op_put), key, keys.value(turn.index));
        }
        pbf_writer failure(txn, field::txn_failure);
        pbf_writer(failure, field::op_range).add_bytes(field::key, key);
      },
      [revisions](Turn turn, pbf_reader reply) {
        return revisions.advance(turn, reply) && reply.next(field::txn_succeeded) &&
               reply.get_bool();
      });
}

Load get_load(Load load, const Keys& keys) {
  return grpc_load(
      std::move(load), "/etcdserverpb.KV/Range",
      [keys](Turn turn, pbf_writer range) {
        range.add_bytes(field::key, keys.key(keys.scattered(turn.index)));
      },
      [keys](Turn turn, pbf_reader reply) {
        return holds_keys(reply, keys, keys.scattered(turn.index), 1, 1);
      });
}

Load page_load(Load load, const Keys& keys, std::int64_t page_keys) {
  // As a client pages through everything, each page counts the keys from its first to the end.
  const auto first = [pages = keys.count / page_keys, page_keys](Turn turn) {
    return turn.index * large_prime % pages * page_keys;
  };
  return grpc_load(
      std::move(load), "/etcdserverpb.KV/Range",
      [=](Turn turn, pbf_writer range) {
        range.add_bytes(field::key, keys.key(first(turn)));
        range.add_bytes(field::range_end, keys.end());
        range.add_int64(field::range_limit, page_keys);
      },
      [=](Turn turn, pbf_reader reply) {
        return holds_keys(reply, keys, first(turn), page_keys, keys.count - first(turn));
      });
}

Load grant_load(Load load) {
  constexpr std::int64_t ttl = 3600;
  return grpc_load(
      std::move(load), "/etcdserverpb.Lease/LeaseGrant",
      [](Turn, pbf_writer grant) { grant.add_int64(field::grant_ttl, ttl); },
      [](Turn, pbf_reader reply) {
        return reply.next(field::granted_ttl) && reply.get_int64() == ttl;
      });
}

Load erase_load(Load load, const Keys& keys) {
  load.requests = 1;
  return grpc_load(
      std::move(load), "/etcdserverpb.KV/DeleteRange",
      [keys](Turn, pbf_writer erase) {
        erase.add_bytes(field::key, keys.prefix);
        erase.add_bytes(field::range_end, keys.end());
      },
      [keys](Turn, pbf_reader reply) {
        return reply.next(field::erased) && reply.get_int64() == keys.count;
      });
}

Load json_put_load(Load load, const Keys& keys) {
  return json_load(
      std::move(load), "/v3/kv/put",
      [keys](Turn turn) {
        const std::int64_t number = keys.scattered(turn.index);
        return fmt::format(R"({{"key":"{}","value":"{}"}})", base64_of(keys.key(number)),
                           base64_of(keys.value(number)));
      },
      [](Turn) { return R"("revision":")"; });
}

Load json_get_load(Load load, const Keys& keys) {
  return json_load(
      std::move(load), "/v3/kv/range",
      [keys](Turn turn) {
        return fmt::format(R"({{"key":"{}"}})", base64_of(keys.key(keys.scattered(turn.index))));
      },
      [keys](Turn turn) { return base64_of(keys.value(keys.scattered(turn.index))); });
}

Measured fill_keys(const std::string& url, const Keys& keys) {
  return run_load(put_load({.url = url, .in_flight = 256, .requests = keys.count}, keys));
}

}  // namespace keelson::bench
