"""What a worker is told to do for a subject. The inquiry, the coordinator and `doctor` all ask."""
