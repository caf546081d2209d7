#include "bench/etcd/watch_load.h"

#include <condition_variable>
#include <mutex>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <stdexcept>
#include <vector>

#include "api/net/grpc_client.h"
#include "tests/support/check.h"

namespace keelson::bench {
namespace {

using protozero::pbf_reader;

// Field numbers, from api/proto.
namespace watch_field {
constexpr int create_request = 1, key = 1, range_end = 2, start_revision = 3;
constexpr int watch_id = 2, created = 3, canceled = 4, events = 11;
constexpr int event_entry = 2, mod_revision = 3, value = 5;
}  // namespace watch_field

constexpr int watch_connections = 10;

std::string create_request(const Keys& keys, std::int64_t from) {
  std::string message;
  {
    protozero::pbf_writer request(message);
    protozero::pbf_writer create(request, watch_field::create_request);
    create.add_bytes(watch_field::key, keys.prefix);
    create.add_bytes(watch_field::range_end, keys.end());
    create.add_int64(watch_field::start_revision, from);
  }
  return message;
}

class Audience {
 public:
  Audience(const std::string& url, const Keys& keys, int watchers, std::int64_t from = 0)
      : keys_(keys) {
    const auto endpoint = test::must(net::Endpoint::parse(url));
    const std::lock_guard lock(mutex_);
    for (Stream& stream : streams_) {
      stream.channel = test::must(net::GrpcChannel::create(loop_, endpoint));
      stream.call =
          stream.channel->open("/etcdserverpb.Watch/Watch", {}, [this, &stream] { drain(stream); });
    }
    for (int i = 0; i < watchers; ++i)
      streams_[i % watch_connections].call->send(create_request(keys, from));
  }

  ~Audience() {
    for (Stream& stream : streams_) stream.channel.reset();
    loop_.stop();
  }

  void await(std::int64_t watchers, std::int64_t events) {
    std::unique_lock lock(mutex_);
    wanted_watchers_ = watchers;
    wanted_events_ = events;
    if (!changed_.wait_for(lock, std::chrono::minutes(2), [this] { return settled(); })) {
      failure_ = "events are missing";
    }
    if (!failure_.empty()) throw std::runtime_error("watching went wrong: " + failure_);
  }

 private:
  struct Stream {
    std::unique_ptr<net::GrpcChannel> channel;
    std::unique_ptr<net::GrpcClientStream> call;
    std::vector<std::size_t> seen;  // How many events each watcher has had.
  };

  [[nodiscard]] bool settled() const {
    return !failure_.empty() || (watchers_ >= wanted_watchers_ && events_ >= wanted_events_);
  }

  void drain(Stream& stream) {
    const std::lock_guard lock(mutex_);
    try {
      while (const auto message = stream.call->read({})) take(stream, pbf_reader(*message));
      if (const auto status = stream.call->status()) failure_ = status->message;
    } catch (const std::exception& error) {
      failure_ = error.what();
    }
    if (settled()) changed_.notify_all();
  }

  // Fields may come in any order, and the events mean nothing without the id.
  void take(Stream& stream, pbf_reader reply) {
    std::size_t id = 0;
    batch_.clear();
    while (reply.next()) {
      if (reply.tag() == watch_field::events) {
        const auto event = reply.get_view();
        batch_.emplace_back(event.data(), event.size());
      } else if (reply.tag() == watch_field::watch_id) {
        id = reply.get_uint64();
      } else {
        if (reply.tag() == watch_field::canceled) throw std::runtime_error("a watch was cancelled");
        if (reply.tag() == watch_field::created) add_watcher(stream);
        reply.skip();
      }
    }
    for (const std::string_view event : batch_) check(event, stream.seen.at(id)++);
    events_ += static_cast<std::int64_t>(batch_.size());
  }

  void add_watcher(Stream& stream) {
    stream.seen.push_back(0);
    ++watchers_;
  }

  // The first watcher to get an event has it checked in full; the others must get the same bytes.
  void check(std::string_view event, std::size_t place) {
    if (place == history_.size() && is_next_put(event)) history_.emplace_back(event);
    if (place >= history_.size() || history_[place] != event) {
      throw std::runtime_error(fmt::format("event {} is wrong", place));
    }
  }

  bool is_next_put(std::string_view bytes) {
    pbf_reader event(bytes.data(), bytes.size());
    if (!event.next(watch_field::event_entry)) return false;
    pbf_reader entry = event.get_message();
    if (!entry.next(watch_field::key)) return false;
    const std::int64_t number = std::stoll(entry.get_string().substr(keys_.prefix.size()));
    if (!entry.next(watch_field::mod_revision)) return false;
    const std::int64_t revision = entry.get_int64();
    const std::int64_t before = std::exchange(last_revision_, revision);
    return (before == 0 || revision == before + 1) && entry.next(watch_field::value) &&
           entry.get_string() == keys_.value(number);
  }

  const Keys& keys_;
  net::Loop loop_;
  std::vector<Stream> streams_{watch_connections};

  std::mutex mutex_;  // Guards the rest.
  std::condition_variable changed_;
  std::vector<std::string_view> batch_;
  std::vector<std::string> history_;
  std::int64_t last_revision_ = 0;
  std::int64_t watchers_ = 0;
  std::int64_t events_ = 0;
  std::int64_t wanted_watchers_ = 0;
  std::int64_t wanted_events_ = 0;
  std::string failure_;
};

}  // namespace

Measured run_watch_load(const std::string& url, const Keys& keys, int watchers) {
  Audience audience(url, keys, watchers);
  audience.await(watchers, 0);
  (void)keys.value(0);  // The values are made on first use, which is not to be timed.
  const auto began = net::Clock::now();
  fill_keys(url, keys);
  const std::int64_t events = keys.count * watchers;
  audience.await(watchers, events);
  const std::chrono::duration<double> elapsed = net::Clock::now() - began;
  return {.value = static_cast<double>(events) / elapsed.count(), .requests = events};
}

Measured run_catch_up(const std::string& url, const Keys& keys) {
  const auto began = net::Clock::now();
  Audience(url, keys, 1, /*from=*/1).await(1, keys.count);
  return {
      .value = static_cast<double>(keys.count) * 1000 / milliseconds_in(net::Clock::now() - began),
      .requests = keys.count};
}

Measured with_idle_watchers(const std::string& url, int watchers,
                            const std::function<Measured()>& work) {
  const Keys untouched{.prefix = "/idle/"};
  Audience audience(url, untouched, watchers);
  audience.await(watchers, 0);
  return work();
}

}  // namespace keelson::bench
