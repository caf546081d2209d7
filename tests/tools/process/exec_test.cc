#include <absl/strings/ascii.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "controllers/shim/posix.h"
#include "tests/tools/process/fixture.h"

namespace keelson::process {
namespace {

class Exec : public Served {
 protected:
  Exec() {
    declare("web", "exec sleep 600", {{"env", {{{"name", "COLOUR"}, {"value", "green"}}}}});
    ready("web");
  }
  [[nodiscard]] test::Command shell(const std::string& script, std::string input = {}) const {
    return plane.keelson({"exec", "web", "-i", "--", "sh", "-c", script}, std::move(input));
  }
};

// The user's end of a terminal.
class Keyboard {
 public:
  Keyboard() { EXPECT_EQ(::unlockpt(fd_.get()), 0); }
  // Runs `command` in a session whose terminal this is.
  [[nodiscard]] test::Command attach(test::Command command) const {
    command.words.insert(command.words.begin(), {"sh", "-c", R"(exec setsid -w -c "$@" <>"$0" >&0)",
                                                 ::ptsname(fd_.get())});
    return command;
  }
  void type(std::string_view keys) const { EXPECT_TRUE(shim::write_fully(fd_.get(), keys)); }
  void resize(unsigned short columns, unsigned short rows) const {
    const winsize size{rows, columns, 0, 0};
    EXPECT_EQ(::ioctl(fd_.get(), TIOCSWINSZ, &size), 0);
  }
  [[nodiscard]] bool shows(std::string_view text) {
    return eventually([&] {
      std::array<char, 4096> buffer{};
      const ssize_t size = ::read(fd_.get(), buffer.data(), buffer.size());
      if (size > 0) screen_.append(buffer.data(), static_cast<size_t>(size));
      return screen_.find(text) != std::string::npos;
    });
  }
  [[nodiscard]] bool is_raw() const {
    termios settings{};
    return ::tcgetattr(fd_.get(), &settings) == 0 && (settings.c_lflag & ICANON) == 0;
  }

 private:
  shim::Fd fd_{::posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC)};
  std::string screen_;
};

TEST_F(Exec, gives_the_streams_and_exit_code_of_a_command_beside_the_process) {
  const test::Finished done =
      test::run(shell("cat; echo $COLOUR $PWD; echo oops >&2; exit 42", "in\n"));
  EXPECT_EQ(done.out, fmt::format("in\ngreen {}\n", scratch.path().native()));
  EXPECT_EQ(done.err, "oops\n");
  EXPECT_EQ(done.code, 42);
  EXPECT_EQ(
      test::run_ok(plane.keelson({"exec", "web", "--", "printf", "%s|", "a b+&=%", "", "-x"})),
      "a b+&=%||-x|");
  EXPECT_EQ(test::run_ok(plane.keelson({"exec", "web", "--", "cat"}, "not passed")), "");
  EXPECT_THAT(test::run(plane.keelson({"exec", "web", "--", "no-such-program"})).err,
              HasSubstr("cannot run no-such-program"));
}

TEST_F(Exec, carries_megabytes_of_any_bytes_both_ways) {
  std::string bytes(8 << 20, '\0');
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<char>(i % 251 + i / 65536);
  EXPECT_TRUE(test::run_ok(shell("cat", bytes)) == bytes);
  EXPECT_EQ(test::run(shell("exit 3", bytes)).code, 3);
}

TEST_F(Exec, works_with_a_terminal) {
  Keyboard keyboard;
  keyboard.resize(101, 31);
  test::Child session(keyboard.attach(plane.keelson({"exec", "web", "-it", "--", "sh"})));
  ASSERT_TRUE(eventually([&] { return keyboard.is_raw(); })) << session.err();
  keyboard.type("stty size\r");
  ASSERT_TRUE(keyboard.shows("31 101"));
  keyboard.resize(120, 40);
  keyboard.type("until stty size | grep 120; do sleep 0.05; done\r");
  ASSERT_TRUE(keyboard.shows("40 120"));
  keyboard.type("sh -c 'trap \"echo got-$((2+3)); exit\" INT; echo at-$((1+1)); read x'\r");
  ASSERT_TRUE(keyboard.shows("at-2"));
  keyboard.type("\x03");
  ASSERT_TRUE(keyboard.shows("got-5"));
  keyboard.type("exit 7\r");
  EXPECT_EQ(session.wait(), 7);
  EXPECT_FALSE(keyboard.is_raw());
}

TEST_F(Exec, a_command_ends_with_its_client_its_server_and_its_process) {
  const std::vector<std::function<void(test::Child&)>> endings{
      [](test::Child& session) { session.stop(SIGKILL); },
      [&](test::Child&) {
        EXPECT_EQ(plane.stop(), 0);
        plane.start();
      },
      [&](test::Child&) { must(processes().remove("web")); }};
  for (const auto& end : endings) {
    std::filesystem::remove(scratch / "pids");
    test::Child session(shell("setsid sleep 600 & echo $! >> pids; echo $$ >> pids; wait"));
    const auto tree = await_pids(scratch / "pids", 2);
    end(session);
    EXPECT_TRUE(eventually([&] { return count_alive(tree) == 0; }));
    EXPECT_NE(session.wait(), 0);
  }
}

TEST_F(Exec, a_command_that_reads_no_input_still_ends_with_its_client) {
  test::Child session(
      shell("sleep 0.5; echo $$ > pids; exec sleep 600", std::string(16 << 20, 'x')));
  const auto command = await_pids(scratch / "pids", 1);
  session.stop(SIGKILL);
  EXPECT_TRUE(eventually([&] { return count_alive(command) == 0; }));
}

TEST_F(Exec, is_for_admins_only_while_viewers_may_read_logs) {
  const std::string token(absl::StripAsciiWhitespace(
      test::run_ok(plane.keelson({"token", "create", "reader", "--role", "view"}))));
  const std::string path = "/apis/keelson.dev/v1/namespaces/default/processes/web/";
  const net::ClientRequest touch{.target = path + "exec?command=touch&command=ran"};
  EXPECT_EQ(must(plane.http(token)->open_websocket(touch)).response.status, 403);
  EXPECT_EQ(must(plane.http("")->open_websocket(touch)).response.status, 401);
  EXPECT_EQ(must(plane.http(token)->send({.target = path + "log"})).status, 200);
  EXPECT_EQ(must(plane.http("")->send({.target = path + "log"})).status, 401);
  EXPECT_FALSE(exists(scratch / "ran"));

  const auto allowed = must(plane.http(plane.token())->open_websocket(touch));
  ASSERT_TRUE(allowed.socket);
  EXPECT_THAT(allowed.socket->receive().value(), HasSubstr("Success"));
  EXPECT_TRUE(exists(scratch / "ran"));
}

}  // namespace
}  // namespace keelson::process
