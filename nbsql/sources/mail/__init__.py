"""Mail: one message, and mailboxes of them."""
