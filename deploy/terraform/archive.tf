locals {
  archive_prefix  = "clicks"
  archive_buckets = { for region in local.regions : region => "${var.name}-archive-${local.account}-${region}" }

  # Both classes can be queried at once. A class is used only if files are kept for its minimum billed duration.
  archive_transitions = {
    for class, days in { STANDARD_IA = { after = 30, billed = 30 }, GLACIER_IR = { after = 90, billed = 90 } } : class => days.after
    if var.archive.retention_days == 0 || var.archive.retention_days >= days.after + days.billed
  }
}

# S3 encrypts a new bucket by itself.
resource "aws_s3_bucket" "archive" {
  for_each = local.archive_buckets

  region = each.key
  bucket = each.value
}

resource "aws_s3_bucket_public_access_block" "archive" {
  for_each = local.regions

  region                  = each.key
  bucket                  = aws_s3_bucket.archive[each.key].bucket
  block_public_acls       = true
  block_public_policy     = true
  ignore_public_acls      = true
  restrict_public_buckets = true
}

resource "aws_s3_bucket_policy" "archive" {
  for_each = local.archive_buckets

  region = each.key
  bucket = aws_s3_bucket_public_access_block.archive[each.key].bucket
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Sid       = "OnlyTLS"
      Effect    = "Deny"
      Principal = "*"
      Action    = "s3:*"
      Resource  = ["arn:${local.partition}:s3:::${each.value}", "arn:${local.partition}:s3:::${each.value}/*"]
      Condition = { Bool = { "aws:SecureTransport" = "false" } }
    }]
  })
}

# Retention leaves the versions of the files that it deletes, so a wrong one can be undone for a week.
# Analytics deletes old versions only of the files that it rewrites to erase clicks.
resource "aws_s3_bucket_versioning" "archive" {
  for_each = local.regions

  region = each.key
  bucket = aws_s3_bucket.archive[each.key].bucket

  versioning_configuration {
    status = "Enabled"
  }
}

# Analytics deletes the days that are past the retention, by the clicks' time and not the files'.
resource "aws_s3_bucket_lifecycle_configuration" "archive" {
  for_each = local.regions

  region = each.key
  bucket = aws_s3_bucket_versioning.archive[each.key].bucket

  rule {
    id     = "remove-what-was-deleted"
    status = "Enabled"

    filter {}
    noncurrent_version_expiration {
      noncurrent_days = 7
    }
    expiration {
      expired_object_delete_marker = true
    }
    abort_incomplete_multipart_upload {
      days_after_initiation = 1
    }
  }

  dynamic "rule" {
    for_each = local.archive_transitions
    content {
      id     = "move-to-${lower(rule.key)}"
      status = "Enabled"

      filter {
        prefix = "${local.archive_prefix}/"
      }
      transition {
        days          = rule.value
        storage_class = rule.key
      }
    }
  }
}
