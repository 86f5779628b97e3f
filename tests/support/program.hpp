#pragma once

#include <sys/wait.h>

#include <cstdlib>

#include "tests/support/testing.hpp"

namespace flowgpu::testing {

/// Runs the flowgpu program in a scratch folder.
class Program : public ::testing::Test {
protected:
    /// Returns the exit status. `prefix` goes in front of the program, in the shell.
    int run(const std::string& arguments, const std::string& prefix = "") {
        const std::string command = message("cd ", scratch / "", " && (", prefix, ' ', program, ' ',
                                            arguments, ") >", logs_ / "out", " 2>", logs_ / "err");
        const int status = std::system(command.c_str());  // NOLINT(bugprone-command-processor)
        out = read_file(logs_ / "out");
        err = read_file(logs_ / "err");
        return WEXITSTATUS(status);
    }

    /// A reference case, as MODEL and its options.
    static std::string model(const std::string& name) {
        return message(' ', case_path(name, ".json"), " --weights ",
                       case_path(name, ".weights.safetensors"), " --device cpu ");
    }

    [[nodiscard]] ::testing::AssertionResult complains(const std::string& text) const {
        return err.find(text) != std::string::npos
                   ? ::testing::AssertionSuccess()
                   : ::testing::AssertionFailure() << "it said: " << err;
    }

    std::string program = FLOWGPU_PROGRAM;
    Scratch scratch;
    std::string out, err;

private:
    Scratch logs_;
};

}  // namespace flowgpu::testing
