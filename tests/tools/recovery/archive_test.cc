#include <atomic>
#include <random>
#include <thread>

#include "tests/tools/recovery/fixture.h"

namespace keelson::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

struct Write {
  std::string key;
  std::string value;
  Time acknowledged;  // The next write was sent after this.
};

Values state_after(const std::vector<Write>& writes, size_t count) {
  Values values;
  for (size_t index = 0; index < count; ++index) values[writes[index].key] = writes[index].value;
  return values;
}

class Disaster : public Commands {
 protected:
  // Returns when the server was killed, in the middle of the writes.
  Time write_and_destroy() {
    start({"--archive", archive, "--archive-snapshot-interval", "1s"});
    std::atomic<size_t> count = 0;
    std::jthread writer([&] {
      for (;; ++count) {
        Write& write = writes.emplace_back(std::to_string(random() % 200), std::to_string(count));
        if (!try_put(write.key, write.value)) return;
        write.acknowledged = system_clock()->now();
        std::this_thread::sleep_for(10us);
      }
    });
    const Time began = system_clock()->now();
    EXPECT_TRUE(eventually([&] { return count > 500 && system_clock()->now() > began + 3s; }));
    const Time killed = system_clock()->now();
    server->stop(SIGKILL);
    remove_all(data);
    return killed;
  }

  Values restored(std::vector<std::string> flags = {}) {
    flags.insert(flags.begin(), {"restore", archive});
    remove_all(data);
    run_ok(keelson(flags));
    return values_of(*must(open_source({data})));
  }

  std::mt19937_64 random{seed()};
  std::vector<Write> writes;  // The last one was never acknowledged.
};

TEST_F(Disaster, the_archive_restores_to_the_last_second_and_to_earlier_times) {
  size_t survivors = 0;
  bool in_time = false;
  // A machine that is busy with other work may stall the archive's disk once.
  for (int attempt = 0; attempt < 3 && !in_time; ++attempt) {
    writes.clear();
    remove_all(archive);
    const Time killed = write_and_destroy();
    const Values latest = restored();
    survivors = 0;
    for (const auto& [key, value] : latest) survivors = std::max(survivors, std::stoul(value) + 1);
    ASSERT_TRUE(latest == state_after(writes, survivors));
    in_time = survivors + 1 >= writes.size() || writes[survivors].acknowledged > killed - 1s;
  }
  ASSERT_TRUE(in_time);
  EXPECT_TRUE(exists(archive / "0000000002.snapshot"));

  for (int round = 0; round < 20; ++round) {
    const size_t last = random() % (survivors - 1);
    const Values found = restored({"--at", format_time(writes[last].acknowledged)});
    EXPECT_TRUE(found == state_after(writes, last + 1)) << "after write " << last;
  }
  EXPECT_EQ(keelson_json({"verify", archive})["timelines"].size(), 1);
}

TEST_F(Commands, a_rewind_does_not_take_the_end_of_a_stalled_archive_for_a_later_time) {
  start({"--archive", archive});
  put("a", "archived");
  server->stop();
  const auto held = must(Files().lock(archive / "lock"));
  server->start();
  put("a", "wanted");
  const std::string wanted = format_time(system_clock()->now());
  put("a", "later");
  must(call("/v3/kv/compaction", {{"revision", put("a", "latest")}}));
  EXPECT_THAT(refusal({"rewind", "--to", wanted}), HasSubstr("may not have it yet"));
  EXPECT_EQ(served_values()["a"], "latest");
}

TEST_F(Commands, an_absent_archive_shows_in_health_and_metrics_and_catches_up) {
  start({"--archive", archive});
  const auto get = [&](const std::string& target) { return must(http->send({.target = target})); };
  const auto metrics_show = [&](const std::string& line) {
    return eventually(
        [&] { return get("/metrics").body.find("\n" + line + "\n") != std::string::npos; });
  };
  EXPECT_TRUE(metrics_show("keelson_archive_revision " + put("a", "1")));

  rename(archive, scratch / "away");
  const std::string meanwhile = put("a", "2");
  EXPECT_TRUE(metrics_show("keelson_archive_healthy 0"));
  EXPECT_THAT(get("/health").body, HasSubstr("archive"));
  EXPECT_EQ(get("/readyz").status, 200);

  rename(scratch / "away", archive);
  EXPECT_TRUE(metrics_show("keelson_archive_revision " + meanwhile));
  EXPECT_TRUE(metrics_show("keelson_archive_healthy 1"));
  EXPECT_EQ(get("/health").status, 200);
}

}  // namespace
}  // namespace keelson::test
