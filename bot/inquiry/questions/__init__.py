"""One module for each question that can be asked. They use the machinery of `bot.inquiry`, and do no I/O."""
