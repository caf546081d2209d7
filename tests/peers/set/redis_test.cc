// examples/redis on Debian's redis-server, scaled with kubectl.
#include <absl/strings/str_replace.h>

#include <atomic>
#include <thread>

#include "tests/tools/set/fixture.h"

namespace keelson::set {
namespace {

std::string ask_redis(int port, std::string commands) {
  return test::run({.words = {"redis-cli", "-c", "-p", std::to_string(port)},
                    .input = std::move(commands)})
      .out;
}

// The numbers among redis-cli's replies, which also tell of redirections and errors.
std::vector<int> numbers_in(const std::string& replies) {
  std::vector<int> numbers;
  for (const std::string& line : test::lines_of(replies)) {
    if (!line.empty() && line.find_first_not_of("0123456789") == std::string::npos) {
      numbers.push_back(std::stoi(line));
    }
  }
  return numbers;
}

// Key N is raised from nothing by N, so each acknowledgement names its key.
class Writer {
 public:
  explicit Writer(int port)
      : thread_([this, port](const std::stop_token& stop) {
          for (int next = 1; !stop.stop_requested();) {
            std::string commands;
            for (const int last = next + 50; next < last; ++next) {
              commands += fmt::format("INCRBY key:{0} {0}\n", next);
            }
            for (const int key : numbers_in(ask_redis(port, commands)))
              acknowledged_.push_back(key);
            count_ = acknowledged_.size();
            std::this_thread::sleep_for(std::chrono::milliseconds(100));
          }
        }) {}

  [[nodiscard]] bool goes_on() const {
    const size_t before = count_;
    return eventually([&] { return count_ > before; });
  }
  std::vector<int> finish() {
    thread_.request_stop();
    thread_.join();
    return acknowledged_;
  }

 private:
  std::vector<int> acknowledged_;
  std::atomic<size_t> count_ = 0;
  std::jthread thread_;
};

class Redis : public ServedSet {
 protected:
  Redis() : ServedSet("redis") {}

  void kubectl_scale(int replicas) const {
    test::run_ok(
        plane.kubectl({"scale", "processset", name, "--replicas", std::to_string(replicas)}));
  }
  [[nodiscard]] int port_of(int ordinal) const { return replica(ordinal).status.ports.at(0).port; }
};

TEST_F(Redis, goes_from_3_to_5_to_3_under_writes_and_a_killed_server_with_no_key_lost) {
  test::run_ok({.words = {"redis-server", "--version"}});
  // Free ports, in place of the example's fixed ones.
  plane.apply(
      absl::StrReplaceAll(test::read_file(test::source_dir() / "examples/redis/cluster.yaml"),
                          {{", port: 7000", ""}, {", port: 17000", ""}}));
  await_ready(3);
  const int port = port_of(0);
  Writer writer(port);
  ASSERT_TRUE(writer.goes_on());

  kubectl_scale(5);
  await_ready(5);
  const std::vector<std::filesystem::path> leaving = {volume_path(3), volume_path(4)};
  for (const int ordinal : {3, 4}) {
    EXPECT_GT(numbers_in(ask_redis(port_of(ordinal), "DBSIZE\n")).at(0), 0);
  }

  kubectl_scale(3);
  await([](const SetObject& set) { return set.status.drain && set.status.drain->lowest; });
  const int draining = port_of(4);
  // With a slot on its way out, which the next call of the hook must mend.
  ASSERT_TRUE(eventually(
      [&] { return ask_redis(draining, "CLUSTER NODES\n").find("->-") != std::string::npos; }));
  plane.stop(SIGKILL);
  EXPECT_GT(numbers_in(ask_redis(draining, "DBSIZE\n")).at(0), 0);
  ASSERT_TRUE(writer.goes_on());
  plane.start();
  EXPECT_EQ(await_ready(3).status.replicas, 3);
  ASSERT_TRUE(writer.goes_on());

  const std::vector<int> acknowledged = writer.finish();
  std::string reads;
  for (const int key : acknowledged) reads += fmt::format("GET key:{}\n", key);
  EXPECT_GT(acknowledged.size(), 500);
  EXPECT_EQ(numbers_in(ask_redis(port, reads)), acknowledged);
  test::run_ok({.words = {"redis-cli", "--cluster", "check", fmt::format("127.0.0.1:{}", port)}});
  EXPECT_THAT(ask_redis(port, "CLUSTER INFO\n"), HasSubstr("cluster_known_nodes:3"));
  for (const auto& path : leaving) {
    EXPECT_TRUE(eventually([&] { return !std::filesystem::exists(path); }));
  }
  RecordProperty("acknowledged_keys", static_cast<int>(acknowledged.size()));
}

}  // namespace
}  // namespace keelson::set
